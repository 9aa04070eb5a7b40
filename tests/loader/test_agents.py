import json

import pytest

from proctor.errors import BadInput
from proctor.loader import agents
from proctor.specs import model_check
from proctor_supervisor import archive
from tests.support.folders import write


@pytest.fixture
def load(tmp_path):
    def load(text, **more):
        path = write(tmp_path / "agents", {"mine.yaml": text, **more}) / "mine.yaml"
        return agents.load(str(path), lambda data: str(load.uploads.append(data)))

    load.uploads = []
    return load


def test_a_model_with_typed_options(load):
    agent = load("agent: openai:llama3:8b\noptions: {temperature: 0, seed: '7', stream: true}\n")
    assert (agent.name, agent.model.provider, agent.model.name) == ("mine", "openai", "llama3:8b")
    assert agent.model.options_json == '{"temperature": 0, "seed": "7", "stream": true}'


def test_a_web_service_with_a_nested_request(load):
    agent = load("agent: http://a.invalid/\nrequest: {a: {b: {c: '{{input}}'}}}\nanswer: x.0\n")
    assert json.loads(agent.http.request_json) == {"a": {"b": {"c": "{{input}}"}}}


def test_a_script_and_its_files_lie_beside_the_agent_file(load):
    load("agent: run.sh\nfiles: [lib, notes]\n", **{"run.sh": "true", "lib/a.py": "", "notes": ""})
    assert load.uploads[0] == b"true"
    assert set(archive.unpack(load.uploads[1])) == {"lib/a.py", "notes"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: a\n", ":1: 'agent' is missing"),
        ("agent: localhost:8000/chat\n", ":1: a URL starts with http://"),
        ("agent: absent.sh\n", ":1: cannot read the script"),
        ("agent: openai:m\nsystem_promt: a\n", ":2: unknown key 'system_promt'; did you mean"),
        ("agent: openai:m\nheaders: {a: b}\n", ":2: 'headers' does not go with"),
        ("agent: http://a.invalid\nrequest: {q: '{{inptu}}'}\n", ":2: there is no {{inptu}}"),
        ("agent: http://a.invalid\nrequest: {q: hi}\n", ":2: the request never holds the question"),
        ("agent: http://a.invalid\nrequest:\n  q: {{input}}\n", ":3: a key must be text"),
    ],
)
def test_a_fault_is_named_with_its_line(load, text, message):
    with pytest.raises(BadInput) as refusal:
        load(text)
    assert f"mine.yaml{message}" in str(refusal.value)


def test_a_model_may_be_given_as_an_agent_file(tmp_path):
    given = {
        "judge.yaml": "agent: house:m\noptions: {seed: 7}\n",
        "prompted.yaml": "agent: house:m\nsystem_prompt: Say yes.\n",
        "coder.yaml": "agent: codex\n",
    }
    write(tmp_path, given)
    model = agents.model(str(tmp_path / "judge.yaml"))
    assert (model.provider, model.name, model.options_json) == ("house", "m", '{"seed": 7}')
    for name, cause in ("prompted", "has a system_prompt"), ("coder", "must name a model"):
        with pytest.raises(BadInput, match=cause):
            agents.model(str(tmp_path / f"{name}.yaml"))


@pytest.mark.parametrize(
    ("given", "checked"),
    [
        ("claude-code", "anthropic:claude-sonnet-5-5"),
        ("claude-code:claude-opus-5-5[1m]", "anthropic:claude-opus-5-5"),
        ("claude-code:sonnet", None),
        ("mini-swe-agent:llama3:8b", "openai:llama3:8b"),
        ("mini-swe-agent:house:llama3:8b", "house:llama3:8b"),
    ],
)
def test_which_model_of_a_coding_agent_is_checked(given, checked):
    check = model_check(agents.load_bundled(given, lambda _: "", ["house"]))
    assert (check and f"{check.model.provider}:{check.model.name}") == checked


def test_a_named_provider_is_known_in_any_case_and_before_any_model(load):
    assert load("agent: a.sh\nprovider: OpenAI\n", **{"a.sh": ""}).script.model.provider == "openai"
    assert load("agent: a.sh\nprovider: House\n").script.model.provider == "House"
    assert load("agent: openai:7\n").model.name == "7"
