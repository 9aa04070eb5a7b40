"""Every field that a client can send has a limit, and is refused by its name when it is over it."""

import json
import math
import re

import pytest
from google.protobuf import descriptor_pool, message_factory

from proctor.errors import BadInput
from proctor.rpc import access, limits
from proctor.rpc.status import calling
from proctor.v1.agent_pb2 import Agent
from proctor.v1.reporter_pb2 import Report
from proctor.v1.run_pb2 import Results, RunSpec
from tests.support.command import ROOT
from tests.support.provider import MINI

METHODS = [path for path in access._ROLES if path.startswith("/proctor.")]
CREATE = "/proctor.v1.SchedulerService/CreateRun"


def request_type(path):
    method = descriptor_pool.Default().FindMethodByName(path[1:].replace("/", "."))
    return message_factory.GetMessageClass(method.input_type)


def name_of(field):
    return f"{field.containing_type.name}.{field.name}"


def routes(descriptor, above=()):
    """Yields, for each field at any depth, the fields that lead to it."""
    for field in descriptor.fields:
        yield (*above, field)
        if field.message_type and not limits.map_entry(field):
            yield from routes(field.message_type, (*above, field))


def excesses(field):
    """Yields values that the field must refuse."""
    name, entry = name_of(field), limits.map_entry(field)
    own = entry["value"] if entry else field
    assert own.type != own.TYPE_BYTES, f"give {name} a limit"
    wrong = []
    if own.type == own.TYPE_STRING:
        wrong = ["x" * (limits.MAX_TEXT + 1)] if name in limits.TEXTS else ["x" * 4097, "a\0"]
        wrong += ["[NaN]", '"\\ud800"'] if name.endswith("_json") else []
    elif own.type in (own.TYPE_DOUBLE, own.TYPE_FLOAT):
        wrong = [math.nan, -math.inf]
    elif own.enum_type:
        wrong = [99]
    elif entry and own.message_type:
        wrong = [{own.message_type.fields[0].name: math.nan}]  # a price
    if not field.is_repeated:
        yield from wrong
        return
    count = limits.LONG_LISTS.get(name, limits.MAX_ITEMS) + 1
    blank = {} if own.message_type else "" if own.type == own.TYPE_STRING else 0
    if entry:
        yield from ({"key": each} for each in wrong)
        yield from ({key: blank} for key in ("x" * 4097, "a\0"))
        yield dict.fromkeys(map(str, range(count)), blank)
    else:
        yield from ([each] for each in wrong)
        yield [blank] * count


def nested(route, value):
    for field in reversed(route[:-1]):
        value = [value] if field.is_repeated else value
        value = {field.name: value}
    return value


async def refusal(services, path, request):
    call = services.channel.unary_stream(path, type(request).SerializeToString)
    with pytest.raises(BadInput) as raised, calling("the server"):
        await call(request).read()
    return raised.value


@pytest.mark.parametrize("path", METHODS, ids=lambda path: path.rpartition("/")[2])
async def test_no_field_escapes_its_limit(services, path, monkeypatch):
    monkeypatch.setattr(limits, "LONG_LISTS", dict.fromkeys(limits.LONG_LISTS, 1001))
    monkeypatch.setattr(limits, "MAX_TEXT", 5000)
    asked = request_type(path)
    for route in routes(asked.DESCRIPTOR):
        if name_of(route[-1]) not in limits.CHECKED_ELSEWHERE:
            for value in excesses(route[-1]):
                error = await refusal(
                    services, path, asked(**nested(route, {route[-1].name: value}))
                )
                assert error.field.replace("[0]", "").startswith(".".join(f.name for f in route))
                assert route[-1].name in str(error)
                assert len(str(error)) < 150


def test_each_exception_is_a_real_field_and_is_documented():
    real = {name_of(r[-1]) for path in METHODS for r in routes(request_type(path).DESCRIPTOR)}
    listed = {*limits.TEXTS, *limits.LONG_LISTS, *limits.CHECKED_ELSEWHERE}
    assert listed <= real
    section = (ROOT / "docs/api.md").read_text().partition("\n## Limits")[2].partition("\n## ")[0]
    assert listed <= set(re.findall(r"`(\w+\.\w+)`", section))
    stated = {**dict.fromkeys(limits.TEXTS, limits.MAX_TEXT), **limits.LONG_LISTS}
    for name, most in stated.items():
        assert re.search(rf"`{name}`.*\| {most:,} ", section)


async def test_a_spec_is_limited_as_a_whole_even_in_fields_that_are_unknown(services):
    long = RunSpec(agents=[Agent(system_prompt="x" * limits.MAX_TEXT)] * 17)
    unknown = RunSpec.FromString(b"\xfa\x7f\x80\x80\x80\x08" + bytes(1 << 24))  # field 2047
    for spec in (long, unknown):
        error = await refusal(services, CREATE, request_type(CREATE)(spec=spec))
        assert str(error) == "spec can have at most 16 MiB in all"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ('{"temperature": NaN}', "NaN"),
        ('{"a": [{"b": -Infinity}]}', "Infinity"),
        ('{"temperature": 1e999}', "too large"),
        ('{"stop": "a\\ud800"}', r"lone surrogate '\\ud800'"),
        ('{"\\udc00": 1}', "lone surrogate"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda each: each[:20],
)
async def test_options_that_json_does_not_allow_are_refused(services, options, cause):
    spec = RunSpec(judge={"options_json": options})
    with pytest.raises(BadInput, match=rf"^spec\.judge\.options_json .*{cause}"):
        await services.client.plan_run(spec)


async def test_what_is_at_the_limits_is_accepted(with_models):
    agent = Agent(model=MINI, system_prompt="é" * limits.MAX_TEXT)
    agent.model.options_json = json.dumps({"stop": ["\U0001f600", "NaN", "\\ud800"]})
    spec = await with_models.suite([{"input": "hi", "expect": "hello"}], [agent])
    spec.notes, spec.benchmark.path = "\0" * limits.MAX_TEXT, "é" * limits.MAX_NAME
    planned = (await with_models.client.plan_run(spec)).run.spec
    assert (planned.notes, planned.agents[0].model) == (spec.notes, agent.model)


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("score", math.nan, "NaN"),
        ("score", "NaN", r"trials\[0\]\.score is nan"),
        ("score", None, r"trials\[0\]\.score is null"),
        ("cost_usd", "Infinity", r"trials\[0\]\.cost_usd is inf"),
        ("cost_usd", -1, "cost_usd is -1"),
        ("score", 1e300, r"score is 1e\+300"),
        ("score", 10**400, "too large"),
        ("outcome", 99, "outcome is 99"),
        ("outcome", "GOOD", "no outcome"),
    ],
    ids=lambda each: str(each)[:10],
)
async def test_a_results_file_with_an_impossible_value_is_refused(
    services, tmp_path, field, value, cause
):
    trial = {"outcome": "OUTCOME_PASSED", field: value}
    path = tmp_path / "main.json"
    path.write_text(json.dumps({"run": {"spec": {"agents": [{}]}}, "trials": [trial]}))
    with pytest.raises(BadInput, match=rf"main\.json: .*{cause}"):
        await services.client.compare(str(path), "latest")


async def test_uploaded_results_with_nan_are_refused(services):
    report = Report(run={"spec": {"agents": [{}]}}, trials=[{"rechecks": [{"score": math.nan}]}])
    results = Results(report_digest=await services.client.artifacts.put(report.SerializeToString()))
    cause = r"trials\[0\]\.rechecks\[0\]\.score is nan"
    with pytest.raises(BadInput, match=cause):
        await services.client.compare(None, results)
    with pytest.raises(BadInput, match=cause):
        await services.client.create_run(RunSpec(baseline=results))


def test_results_may_hold_any_reward_that_a_verifier_can_write():
    def results(reward):
        rewards = {"rewards": {"cycles": reward}}
        return Report(
            trials=[{"outcome": "OUTCOME_PASSED", "task": {**rewards, "steps": [rewards]}}]
        )

    limits.check_results(results(1e300), "baseline")
    with pytest.raises(BadInput, match=r"rewards\[cycles\] is inf"):
        limits.check_results(results(math.inf), "baseline")
