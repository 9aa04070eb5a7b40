"""What a submitter cannot make a server do, and where its secrets do not end up."""

import json

import pytest

from proctor.errors import BadInput, Misconfigured, NotReady
from proctor.scheduler.storage.encryption import SpecCipher
from proctor.secrecy import secrets_of
from proctor.settings import Settings
from proctor.v1.agent_pb2 import Agent
from proctor.v1.run_pb2 import RunSpec
from proctor.v1.scheduler_pb2 import RetryRunRequest
from proctor.v1.trial_pb2 import OUTCOME_PASSED
from proctor_supervisor.archive import Entry, Kind
from tests.support.folders import BUILDS, EXTENDS, GREETER
from tests.support.provider import ASK, KEY, MINI, Refuse, Say
from tests.support.provider.catalogue import HOUSE
from tests.support.services import embedded, served
from tests.support.web import web_server

HELLO = [{"input": "hi", "expect": "hello"}]
SECRET = "a-secret-of-the-submitter"


@pytest.fixture
async def server(tmp_path, provider, monkeypatch):
    monkeypatch.setenv("PROCTOR_AGENT_KEY", KEY)
    async with served(tmp_path / "home", allowed_agents=(provider.url,)) as connect:
        yield connect()


def web_agent(url, **headers):
    body = json.dumps({"model": HOUSE, "messages": [{"role": "user", "content": "{{input}}"}]})
    answer = "choices.0.message.content"
    return Agent(http={"url": url, "headers": headers, "request_json": body, "answer_path": answer})


async def test_a_server_runs_reads_and_calls_only_what_its_operator_allows(server, provider):
    script = (await server.script("a", "echo hello")).script.script_digest
    allowed = f"{provider.url}/v1/chat/completions"
    with web_server() as other:
        for cause, agent in [
            ("runs no Python agent", Agent(python={"module": "os", "function": "getenv"})),
            ("PROCTOR_ALLOWED_AGENTS", web_agent(other.url)),
            ("PROCTOR_ALLOWED_AGENTS", web_agent(f"{provider.url}@127.0.0.1:{other.port}/")),
            ("no 'Host' header", web_agent(allowed, HOST="another.example.com")),
            ("only variables named", web_agent(allowed, Authorization="${OPENAI_API_KEY}")),
            (
                "ALLOWED_HOSTS",
                Agent(script={"script_digest": script, "allowed_hosts": [other.url]}),
            ),
            ("ALLOW_INSTALLS", Agent(script={"script_digest": script, "install": "echo mine"})),
        ]:
            with pytest.raises(NotReady, match=cause):
                await server.run(await server.suite(HELLO, [agent]))
        assert other.requests == provider.requests == []
    agent = web_agent(allowed, Authorization="Bearer ${PROCTOR_AGENT_KEY}")
    assert (await server.trials(await server.suite(HELLO, [agent])))[0].outcome == OUTCOME_PASSED


async def test_no_redirect_and_no_option_takes_a_key_elsewhere(server, provider):
    with web_server() as other:
        provider.otherwise = lambda _: Refuse(303, headers={"Location": f"{other.url}/taken"})
        options = json.dumps({"base_url": other.url, "extra_headers": {"Host": "elsewhere"}})
        url = f"{provider.url}/v1/chat/completions"
        for agent in (
            Agent(model={**MINI, "name": HOUSE, "options_json": options}),
            Agent(model={"provider": "anthropic", "name": "claude-haiku-4-5"}),
            web_agent(url, Authorization="Bearer ${PROCTOR_AGENT_KEY}"),
            await server.script("a", f"{ASK}ask hi"),
        ):
            ended, _ = await server.run(await server.suite(HELLO, [agent]))
            assert "answered 303" in ended.reason
        assert other.requests == []


async def test_a_benchmark_reads_no_file_of_the_server(server, tmp_path):
    (private := tmp_path / "private.csv").write_text("input,expected\nprivate,text\n")
    for cause, benchmark in [
        ("inside the benchmark's folder", {"benchmark.yaml": f"cases: {private}"}),
        (
            "not a link",
            {"benchmark.yaml": "cases: a.csv", "a.csv": Entry(bytes(private), Kind.LINK)},
        ),
    ]:
        with pytest.raises(BadInput, match=cause):
            await server.run(
                await server.spec([Agent(model=MINI)], benchmark=benchmark, attempts=0)
            )


@pytest.mark.parametrize("repository", [".git/", ""])
async def test_no_git_setting_in_a_program_runs_on_the_server(server, tmp_path, repository):
    command = f"touch {tmp_path}/ran; cat"
    top = ".." if repository else "."
    config = f"[core]\nrepositoryformatversion=0\nbare=false\nworktree={top}\n"
    config += f'fsmonitor="{command}"\n[filter "x"]\nclean="{command}"\nsmudge="{command}"\n'
    parts = {"config": config, "HEAD": "ref: refs/heads/a\n", "objects/a": "", "refs/a": ""}
    program = {f"{repository}{name}": text for name, text in parts.items()}
    program[".gitattributes"] = "* filter=x\n"
    benchmark = GREETER | {f"references/plain/program/{k}": text for k, text in program.items()}
    plan = await server.client.plan_run(await server.spec([Agent(reference={})], [], benchmark))
    assert plan.run.trial_count == 1
    assert not (tmp_path / "ran").exists()


async def test_no_secret_is_in_anything_that_is_stored_shown_or_logged(
    tmp_path, provider, monkeypatch, capfd
):
    monkeypatch.setenv("PROCTOR_AGENT_KEY", KEY)
    provider.otherwise = lambda request: Say(f"hello {request.path} {request.headers['X-Api-Key']}")
    home, shown = tmp_path / "home", []
    async with embedded(home) as services:
        blab = f'{ASK}ask "$API_TOKEN"; env | tee note >&2; echo $API_TOKEN $TONE; {BUILDS}'
        script = await services.script("blabs", blab)
        script.script.variables.update(API_TOKEN=SECRET, TONE="a-plain-setting-that-stays")
        web = web_agent(
            f"{provider.url}/v1/chat/completions?api_key={SECRET}-1",
            **{"Authorization": "Bearer ${PROCTOR_AGENT_KEY}", "X-Api-Key": f"{SECRET}-2"},
        )
        wrong = web_agent(f"{provider.url}/v1/messages", Authorization=f"Bearer {SECRET}-3")
        for spec in (
            await services.suite(HELLO, [script, web]),
            await services.suite(HELLO, [wrong]),
            await services.spec([script], [await services.script("extends", EXTENDS)]),
        ):
            first, trials = await services.run(spec)
            assert all(trial.outcome == OUTCOME_PASSED for trial in trials)
            run = await services.client.retry_run(RetryRunRequest(run_id=first.id))
            shown += [str(event) async for event in services.client.watch(run.id)]
            shown += [await services.client.report(run.id, form) for form in ("html", "json")]
    assert provider.requests[-1].prompt == SECRET
    assert sum(SECRET in each.headers["Authorization"] for each in provider.requests) == 4
    stored = [path.read_text(errors="replace") for path in home.rglob("*") if path.is_file()]
    everything = "".join([*shown, *stored, *capfd.readouterr()])
    assert "[hidden] a-plain-setting-that-stays" in everything
    assert SECRET not in everything
    assert KEY not in everything


def test_a_shared_store_needs_a_key_for_secrets_and_keys_can_be_changed():
    def seal(*keys):
        return SpecCipher(Settings(database_url="postgresql://", store_key=",".join(keys)))

    spec = RunSpec(agents=[{"script": {"variables": {"DB_PASSWORD": "x"}}}])
    assert seal().encrypt(RunSpec(agents=[{"script": {"variables": {"MAX_TOKENS": "9"}}}])) is None
    with pytest.raises(NotReady, match="no PROCTOR_STORE_KEY"):
        seal().encrypt(spec)
    old, new = "o" * 32, "n" * 32
    assert seal(new, old).decrypt(seal(old).encrypt(spec)) == spec
    with pytest.raises(Misconfigured, match="another PROCTOR_STORE_KEY"):
        seal(old).decrypt(seal(new, old).encrypt(spec))


@pytest.mark.parametrize(
    ("names", "are_secrets"),
    [
        ("clientSecret authToken PGPASSWORD X-Api-Key APIKEY GH_TOKEN db_pass Authorization", True),
        ("AUTH_URL KEY_FILE MAX_TOKENS AUTHOR KEYBOARD TOKENIZER passes SecretName TONE", False),
    ],
)
def test_a_secret_is_known_by_its_name(names, are_secrets):
    variables = {name: name for name in names.split()}
    found = set(secrets_of(Agent(script={"variables": variables})))
    assert found == (set(variables) if are_secrets else set())
