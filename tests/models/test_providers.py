"""Each provider reads its own variables, and gets only what is meant for it."""

import json
import urllib.parse

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from openai.types.chat.completion_create_params import CompletionCreateParamsBase
from openai.types.responses.response_create_params import ResponseCreateParamsBase

from proctor.errors import BadInput, Misconfigured
from proctor.loader import providers as provider_files
from proctor.models.providers import chat, endpoints
from tests.support.models import providers_file
from tests.support.provider import KEY
from tests.support.provider.catalogue import DEEPSEEK, GEMINI, HOUSE, ROUTED
from tests.support.web import web_server

CLAUDE = "claude-sonnet-5-5"


@pytest.mark.parametrize(
    ("model", "url_variable", "key_variable", "path"),
    [
        (f"gemini:{GEMINI}", "GEMINI_BASE_URL", "GEMINI_API_KEY", "/chat/completions"),
        (f"gemini:{GEMINI}", "GEMINI_BASE_URL", "GOOGLE_API_KEY", "/chat/completions"),
        (f"openrouter:{ROUTED}", "OPENROUTER_BASE_URL", "OPENROUTER_API_KEY", "/chat/completions"),
        (f"deepseek:{DEEPSEEK}", "DEEPSEEK_BASE_URL", "DEEPSEEK_API_KEY", "/chat/completions"),
        (f"ollama:{HOUSE}", "OLLAMA_HOST", "OLLAMA_API_KEY", "/v1/chat/completions"),
        (
            "azure:gpt-6-luna",
            "AZURE_OPENAI_ENDPOINT",
            "AZURE_OPENAI_API_KEY",
            "/openai/v1/responses",
        ),
        (
            f"bedrock:{CLAUDE}",
            "ANTHROPIC_BEDROCK_MANTLE_BASE_URL",
            "AWS_BEARER_TOKEN_BEDROCK",
            "/v1/messages",
        ),
    ],
)
async def test_a_named_provider(
    provider, call, monkeypatch, model, url_variable, key_variable, path
):
    monkeypatch.setenv(url_variable, f"{provider.url}/")
    monkeypatch.setenv(key_variable, "its-own-key")
    provider.accepts = lambda key: key == "its-own-key"
    done = await call(model)
    assert (done.text, provider.requests[0].path) == ("Hello", path)
    assert done.spend.HasField("cost_usd") == (not model.startswith("ollama"))


async def test_bedrock_signs_with_aws_credentials(provider, call, monkeypatch):
    variables = {"AWS_ACCESS_KEY_ID": "AKIDTEST", "AWS_SECRET_ACCESS_KEY": "secret"}
    variables |= {"AWS_REGION": "eu-west-1", "ANTHROPIC_BEDROCK_MANTLE_BASE_URL": provider.url}
    for name, value in (variables | {"AWS_EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(name, value)
    provider.accepts = lambda key: key.startswith("AWS4-HMAC-SHA256 Credential=AKIDTEST/")
    assert (await call(f"bedrock:{CLAUDE}")).text == "Hello"
    assert "/eu-west-1/bedrock-mantle/" in provider.requests[0].headers["Authorization"]


async def test_vertex_signs_in_with_a_service_account(provider, call, monkeypatch, tmp_path):
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(account := tmp_path / "account.json"))
    monkeypatch.setenv("ANTHROPIC_VERTEX_BASE_URL", f"{provider.url}/v1")
    with pytest.raises(Misconfigured, match="CLOUD_ML_REGION"):
        await call(f"vertex:{CLAUDE}")
    monkeypatch.setenv("CLOUD_ML_REGION", "global")
    monkeypatch.setenv("ANTHROPIC_VERTEX_PROJECT_ID", "shop")
    with pytest.raises(Misconfigured, match=r"cannot sign in to vertex.*account\.json"):
        await call(f"vertex:{CLAUDE}")
    with web_server() as google:
        token = json.dumps({"access_token": KEY, "expires_in": 3600})
        google.pages["/token"] = 200, "application/json", token
        details = {"client_email": "tests@shop.invalid", "token_uri": f"{google.url}/token"}
        details |= {"type": "service_account", "project_id": "shop", "private_key": key.decode()}
        account.write_text(json.dumps(details))
        done = await call(f"vertex:{CLAUDE}", stream=True)
    assert (done.text, done.spend.cost_usd > 0) == ("Hello", True)
    assert urllib.parse.unquote(provider.requests[0].path) == (
        f"/v1/projects/shop/locations/global/publishers/anthropic/models/{CLAUDE}:streamRawPredict"
    )


@pytest.mark.parametrize("name", ["gemini", "openrouter", "deepseek", "azure"])
def test_a_missing_setting_is_named(call, name):
    with pytest.raises(Misconfigured, match=rf"{name.upper()}_\w+ is not set"):
        call.find(f"{name}:model")[0].check()


@pytest.mark.parametrize(
    ("variable", "given", "name", "url"),
    [
        ("OLLAMA_HOST", "", "ollama", "http://127.0.0.1:11434/v1"),
        ("OLLAMA_HOST", "box", "ollama", "http://box:11434/v1"),
        ("OLLAMA_HOST", "box:80", "ollama", "http://box:80/v1"),
        ("OLLAMA_HOST", "https://box/v1/", "ollama", "https://box/v1"),
        ("AZURE_OPENAI_ENDPOINT", "https://a/openai/deployments/b", "azure", "https://a/openai/v1"),
        ("AZURE_OPENAI_ENDPOINT", "https://a/openai", "azure", "https://a/openai/v1"),
    ],
)
def test_an_address_as_people_write_it(monkeypatch, variable, given, name, url):
    monkeypatch.setenv(variable, given)
    assert endpoints.named()[name].base_url == url


@pytest.mark.parametrize(
    ("url", "name", "options", "api"),
    [
        ("", "openai", {"temperature": 0}, "responses"),
        ("https://eu.api.openai.com/v1", "openai", {}, "responses"),
        ("https://api.openai.com.example.com/v1", "openai", {}, "chat"),
        ("http://127.0.0.1:8000/v1", "openai", {}, "chat"),
        ("http://127.0.0.1:8000/v1", "openai-responses", {}, "responses"),
        ("", "openai-chat", {}, "chat"),
        # An agent file that was written for Chat Completions keeps working.
        ("", "openai", {"seed": 7}, "chat"),
        ("", "openai", {"max_completion_tokens": 50}, "chat"),
        ("", "openai", {"tools": [{"type": "function", "function": {}}]}, "chat"),
    ],
)
def test_which_format_openai_uses(call, monkeypatch, url, name, options, api):
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    provider, model = call.find(f"{name}:model", **options)
    assert api == provider.api_for(model).NAME


def test_the_options_of_chat_alone_are_those_in_the_sdk():
    own = (
        CompletionCreateParamsBase.__annotations__.keys() - ResponseCreateParamsBase.__annotations__
    )
    assert own - {"messages"} == chat.OWN_OPTIONS


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
async def test_a_provider_from_the_file_gets_no_vendors_secrets(
    provider, call, monkeypatch, tmp_path, api
):
    providers_file(monkeypatch, tmp_path, house=(api, provider))
    for name in "ORG_ID", "PROJECT_ID", "API_KEY", "ADMIN_KEY":
        monkeypatch.setenv(f"OPENAI_{name}", "vendors-secret")
    for name in "OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS":
        monkeypatch.setenv(name, "X-Team: vendors-secret\nauthorization: Bearer vendors-secret")
    for name in "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN":
        monkeypatch.setenv(name, "vendors-secret")
    assert (await call(f"house:{HOUSE}")).text == "Hello"
    (request,) = provider.requests
    assert request.path.startswith(f"/v1/{api}")
    assert "vendors-secret" not in str(request.headers)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("house: {base_url: 'http://a'}", ":1: 'api' is missing"),
        ("house: {api: chats, base_url: 'http://a'}", "did you mean 'chat'?"),
        ("house:\n  api: chat\n  base_url: a:8000", ":3: 'base_url' is not a URL"),
        ("house: {api: chat, base_url: 'http://a', key: b}", "unknown key 'key'"),
        ("house: {api: chat, base_url: 'http://a', key_variable: sk-1}", "the name of a variable"),
        ("openai: {api: chat, base_url: 'http://a'}", "'openai' has a meaning already"),
        ("codex: {api: chat, base_url: 'http://a'}", "'codex' has a meaning already"),
        ("my house: {api: chat, base_url: 'http://a'}", "'my house' cannot be a name"),
    ],
)
def test_a_fault_in_the_file_is_named(monkeypatch, tmp_path, text, message):
    (file := tmp_path / "providers.yaml").write_text(text)
    monkeypatch.setenv("PROCTOR_PROVIDERS", str(file))
    with pytest.raises(BadInput) as refusal:
        provider_files.load()
    assert message in str(refusal.value)
    assert "sk-1" not in str(refusal.value)


async def test_a_call_goes_through_the_machines_http_proxy(provider, call, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://far.invalid/v1")
    monkeypatch.setenv("http_proxy", provider.url)
    monkeypatch.setenv("all_proxy", "socks5://127.0.0.1:1")
    assert (await call("openai:gpt-6-luna")).text == "Hello"
    assert provider.requests[0].path == "http://far.invalid/v1/chat/completions"


async def test_a_socks_proxy_is_refused_by_name_where_it_would_be_needed(call, monkeypatch):
    monkeypatch.setenv("all_proxy", "socks5h://127.0.0.1:1")
    monkeypatch.setenv("OPENAI_BASE_URL", "https://far.invalid/v1")
    with pytest.raises(Misconfigured, match="ALL_PROXY names a SOCKS proxy"):
        await call("openai:gpt-6-luna")
    assert (await call(f"anthropic:{CLAUDE}")).text == "Hello"
