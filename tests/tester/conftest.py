import pytest

from proctor.tester.browser import tries
from tests.support.apps import page
from tests.support.services import embedded
from tests.support.testing import CLAUDE, PAD, task


@pytest.fixture
async def examine(provider, tmp_path, monkeypatch, site):
    """Takes, by check, a function that answers its requests."""
    monkeypatch.setattr(tries, "_STEP_SECONDS", 2.5)
    monkeypatch.setattr("proctor.scheduler.dispatch.calls.TRIES", 2)

    async def run(models, html=PAD, model=CLAUDE, more=None, options=None, **limits):
        def answer(request):
            if "report" in request.tools:
                return models[""](request)
            return next(each for name, each in models.items() if f"<{name}>" in task(request))(
                request
            )

        provider.otherwise = answer
        tests = [{"name": name, "check": f"<{name}>", **(more or {})} for name in models if name]
        options = {"testing": {"tester": model}, **(options or {})}
        return await services.test(page(html), tests, options=options, tester=limits)

    async with embedded(tmp_path, model_tries=1, allowed_hosts=(site.url,)) as services:
        run.artifacts = services.client.artifacts
        yield run
