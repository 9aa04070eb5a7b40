"""Model calls with no services around them."""

import json

from proctor.loader import agents
from proctor.loader.providers import load as load_endpoints
from proctor.models.calls import complete, request_for
from proctor.models.providers import Providers
from proctor.settings import Settings
from tests.support.provider import KEY


def providers():
    return Providers(Settings(), load_endpoints())


def providers_file(monkeypatch, folder, **servers):
    """Names scripted providers in PROCTOR_PROVIDERS. Each is given as a format and a server."""
    entries = {
        name: {"api": api, "base_url": f"{server.url}/v1", "key_variable": "HOUSE_KEY"}
        for name, (api, server) in servers.items()
    }
    (folder / "providers.yaml").write_text(json.dumps(entries))
    monkeypatch.setenv("PROCTOR_PROVIDERS", str(folder / "providers.yaml"))
    monkeypatch.setenv("HOUSE_KEY", KEY)


class Caller:
    """It reads the providers' variables on its first call, and again after it is closed."""

    providers = None

    def find(self, given, **options):
        self.providers = self.providers or providers()
        model = agents.model(given)
        model.options_json = json.dumps(options)
        return self.providers[model.provider], model

    async def __call__(self, model, prices=None, timeout=60, text="Hi there", **options):
        request = request_for(*self.find(model, **options), "", [{"role": "user", "content": text}])
        return await complete(request, prices or {}, timeout)

    async def aclose(self):
        if self.providers:
            await self.providers.aclose()
        self.providers = None


def counts(spend):
    usage = spend.usage
    return (
        usage.input_tokens,
        usage.cache_read_tokens,
        usage.cache_write_tokens,
        usage.output_tokens,
    )
