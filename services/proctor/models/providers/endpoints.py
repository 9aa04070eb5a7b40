"""The built-in providers: their addresses, and the environment variables that configure them."""

import dataclasses
import os
import urllib.parse
from dataclasses import dataclass

from proctor.models.prices import Seller


@dataclass(frozen=True)
class Endpoint:
    name: str
    api: str
    base_url: str
    url_setting: str  # the setting in which the user changes the address
    key_variable: str = ""
    needs_key: bool = False
    listed_as: str = ""  # its name in the price list, for a host that the list does not know
    vendor: str = ""  # `openai` or `anthropic`, if that vendor's account headers are meant for it
    is_api_open: bool = False  # whether a model may switch to the SDK's other wire format
    limit_option: str = ""  # its key for a token limit, where that is not the format's usual one
    cloud_client: str = ""  # the SDK's class that finds the address and signs in by itself

    @property
    def seller(self) -> Seller:
        return Seller((self.name, self.vendor or self.name), self.base_url, self.listed_as)


def named() -> dict[str, Endpoint]:
    endpoints = [
        *_openai(),
        _hosted("anthropic", "messages", "https://api.anthropic.com", vendor="anthropic"),
        _gemini(),
        _hosted("openrouter", "chat", "https://openrouter.ai/api/v1"),
        _hosted("deepseek", "chat", "https://api.deepseek.com", limit_option="max_tokens"),
        *(_ollama(), _azure(), _bedrock(), _vertex()),
    ]
    return {each.name: each for each in endpoints}


def _hosted(name: str, api: str, url: str, vendor: str = "", limit_option: str = "") -> Endpoint:
    """An endpoint that is configured by NAME_API_KEY and NAME_BASE_URL."""
    own_url = _variable(f"{name.upper()}_BASE_URL")
    return Endpoint(
        name,
        api,
        own_url or url,
        f"{name.upper()}_BASE_URL",
        f"{name.upper()}_API_KEY",
        needs_key=not own_url,  # a local server needs no key
        listed_as=name,
        vendor=vendor,
        limit_option=limit_option,
    )


def _openai() -> list[Endpoint]:
    openai = _hosted("openai", "chat", "https://api.openai.com/v1", vendor="openai")
    host = openai.base_url.partition("://")[2].partition("/")[0].partition(":")[0].lower()
    api = "responses" if f".{host}".endswith(".api.openai.com") else "chat"
    return [
        dataclasses.replace(openai, api=api, is_api_open=True),
        dataclasses.replace(openai, name="openai-responses", api="responses"),
        dataclasses.replace(openai, name="openai-chat", api="chat"),
    ]


def _gemini() -> Endpoint:
    gemini = _hosted("gemini", "chat", "https://generativelanguage.googleapis.com/v1beta/openai")
    key_variable = _first_set("GEMINI_API_KEY", "GOOGLE_API_KEY")
    return dataclasses.replace(gemini, key_variable=key_variable, listed_as="google")


def _ollama() -> Endpoint:
    url = _variable("OLLAMA_HOST") or "127.0.0.1"
    if "://" not in url:
        has_port = url.rpartition(":")[2].isdigit()
        url = f"http://{url}" if has_port else f"http://{url}:11434"
    url = f"{url.removesuffix('/v1')}/v1"
    return Endpoint(
        "ollama", "chat", url, "OLLAMA_HOST", "OLLAMA_API_KEY", limit_option="max_tokens"
    )


def _azure() -> Endpoint:
    # Azure's portal also shows URLs with a deployment's path, which must be cut off.
    root = f"{_variable('AZURE_OPENAI_ENDPOINT')}/".partition("/openai/")[0].rstrip("/")
    return Endpoint(
        "azure",
        "responses",
        root and f"{root}/openai/v1",
        "AZURE_OPENAI_ENDPOINT",
        _first_set("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
        needs_key=True,
        listed_as="azure",
        is_api_open=True,
    )


def _bedrock() -> Endpoint:
    region = urllib.parse.quote(_variable(_first_set("AWS_REGION", "AWS_DEFAULT_REGION")))
    own_url = _variable("ANTHROPIC_BEDROCK_MANTLE_BASE_URL")
    return Endpoint(
        "bedrock",
        "messages",
        own_url or f"https://bedrock-mantle.{region}.api.aws/anthropic",
        "AWS_REGION",
        "AWS_BEARER_TOKEN_BEDROCK",
        listed_as="aws",
        cloud_client="AsyncAnthropicBedrockMantle",
    )


def _vertex() -> Endpoint:
    return Endpoint(
        "vertex",
        "messages",
        _variable("ANTHROPIC_VERTEX_BASE_URL") or "https://aiplatform.googleapis.com/v1",
        "CLOUD_ML_REGION",
        listed_as="google",
        cloud_client="AsyncAnthropicVertex",
    )


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip().rstrip("/")


def _first_set(*names: str) -> str:
    return next(filter(_variable, names), names[0])
