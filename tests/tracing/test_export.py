"""The variables that turn traces on and off, and collectors that fail."""

import os
import socket

import pytest
from structlog.testing import capture_logs

from proctor import tracing
from tests.support.folders import write

RUN = "run", "cases.csv", "--agent", "python:builtins:str"
CASES = {"cases.csv": "input,expected\nHi,Hi\nHo,Hum\n"}


async def export_one(monkeypatch, **variables):
    """Returns the causes of the warnings."""
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with capture_logs() as logs:
        async with tracing.exporting("proctor"):
            with tracing.span("one", {}):
                pass
    return [line.get("cause", line["event"]) for line in logs]


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
async def test_the_standard_variables_are_used(collector, monkeypatch, protocol):
    assert not await export_one(
        monkeypatch,
        **collector.variables(protocol),
        OTEL_EXPORTER_OTLP_HEADERS="x-team=a%20key",
        OTEL_SERVICE_NAME="evals",
        OTEL_RESOURCE_ATTRIBUTES="service.name=other,deployment.environment.name=staging",
    )
    (span,), (headers,) = collector.spans, collector.headers
    assert (span.service, span.resource["deployment.environment.name"]) == ("evals", "staging")
    assert headers["x-team"] == "a key"


async def test_the_traces_own_endpoint_is_enough(collector, monkeypatch):
    endpoint = f"{collector.endpoints['http/protobuf']}/v1/traces"
    await export_one(monkeypatch, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=endpoint)
    assert [(span.name, span.service) for span in collector.spans] == [("one", "proctor")]


@pytest.mark.parametrize(
    ("name", "value", "warning"),
    [
        ("OTEL_SDK_DISABLED", "TRUE", None),
        ("OTEL_TRACES_EXPORTER", "none", None),
        ("OTEL_TRACES_SAMPLER", "always_off", None),
        ("OTEL_TRACES_EXPORTER", "zipkin", "must be otlp or none, not 'zipkin'"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json", "http/protobuf or grpc, not 'http/json'"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "-1", "max_queue_size"),
    ],
)
async def test_a_variable_turns_them_off(traced, monkeypatch, name, value, warning):
    warnings = await export_one(monkeypatch, **{name: value})
    assert not traced.headers
    assert [warning in each for each in warnings] == ([True] if warning else [])


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
@pytest.mark.parametrize("headers", ["Authorization: Bearer s3cret", "x-key=s3cret%0Amore"])
async def test_a_malformed_header_is_not_logged(collector, monkeypatch, protocol, headers):
    variables = collector.variables(protocol) | {"OTEL_EXPORTER_OTLP_HEADERS": headers}
    warnings = await export_one(monkeypatch, **variables)
    assert warnings
    assert "s3cret" not in str(warnings)


async def test_a_collector_that_is_down_gets_a_warning(monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{closed.getsockname()[1]}"
        warnings = await export_one(
            monkeypatch, OTEL_EXPORTER_OTLP_ENDPOINT=endpoint, OTEL_EXPORTER_OTLP_TIMEOUT="0.2"
        )
    assert "Failed to export" in str(warnings)


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_a_collector_that_never_answers_does_not_hold_up_a_run(proctor, collector, protocol):
    write(proctor.folder, CASES)
    collector.answers.clear()
    patient = {"OTEL_EXPORTER_OTLP_TIMEOUT": "3600", "OTEL_BSP_SCHEDULE_DELAY": "10"}
    done = proctor(*RUN, **collector.variables(protocol), **patient)
    assert collector.headers
    assert "did not take the last spans" in done.stderr
    (summary,) = proctor.json("report", "latest")["summaries"]
    assert (summary["passed"], summary["failed"]) == (1, 1)


def test_a_command_sends_its_spans_before_it_ends(proctor, traced):
    write(proctor.folder, CASES)
    proctor(*RUN, OTEL_BSP_SCHEDULE_DELAY="3600000")
    outcomes = sorted(span.attributes["proctor.outcome"] for span in traced.named("trial"))
    assert outcomes == ["failed", "passed"]
    assert {(span.service, span.error) for span in traced.spans} == {("proctor", None)}
    assert traced.named("run")[0].attributes["proctor.run.state"] == "completed"


@pytest.mark.cold
def test_without_the_variables_a_run_imports_nothing_of_opentelemetry(proctor):
    assert not [name for name in os.environ if name.startswith("OTEL_")]
    write(proctor.folder, CASES)
    imports = proctor(*RUN, PYTHONPROFILEIMPORTTIME="1").stderr
    assert "proctor.tracing" in imports
    assert "opentelemetry" not in imports
