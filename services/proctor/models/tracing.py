"""The span of a model call, in the terms of OpenTelemetry's conventions for generative AI."""

from proctor import tracing
from proctor.models.documents import Json
from proctor.models.providers.provider import Provider
from proctor.v1.model_pb2 import Spend

# The conventions' names for providers, where they differ from ours.
_PROVIDERS = {
    "openai-chat": "openai",
    "openai-responses": "openai",
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "vertex": "gcp.vertex_ai",
}


def model_span(provider: Provider, body: Json) -> tracing.Span:
    """Covers the call's retries, and its waits for budget and for rate limits."""
    if not tracing.is_on():
        return tracing.NO_SPAN
    model = name if isinstance(name := body.get("model"), str) else ""
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": _PROVIDERS.get(provider.name, provider.name),
        "gen_ai.request.model": model,
    }
    return tracing.span(f"chat {model}".strip(), attributes, "CLIENT")


def record_spend(span: tracing.Span, spend: Spend) -> None:
    if span is tracing.NO_SPAN or not spend.models:
        return
    span.set({"gen_ai.response.model": spend.models[-1]})
    if spend.HasField("cost_usd"):
        span.set({"proctor.cost_usd": spend.cost_usd})
    if spend.HasField("usage"):
        usage = spend.usage
        cached = usage.cache_read_tokens + usage.cache_write_tokens
        span.set(
            {
                "gen_ai.usage.input_tokens": usage.input_tokens + cached,
                "gen_ai.usage.cache_read.input_tokens": usage.cache_read_tokens,
                "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens,
                "gen_ai.usage.output_tokens": usage.output_tokens,
            }
        )
