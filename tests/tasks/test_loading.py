"""Harbor's format, as it is read."""

import pytest

from proctor import loader
from proctor.errors import BadInput
from proctor.kinds.task.run.verifier import parse_rewards
from proctor.kinds.task.selection import selected
from proctor.sandboxes.container import dockerfile
from proctor.v1.run_pb2 import RunSpec
from proctor.v1.task_pb2 import Network
from proctor_supervisor import archive
from tests.support.folders import write
from tests.support.tasks import rewarding, task, task_set, with_steps

DOCKERFILE = {"environment/Dockerfile": "FROM debian\n"}


@pytest.fixture
def load(tmp_path):
    def load(files):
        load.folder = loader.read(write(tmp_path / "set", files))
        return loader.load(load.folder)

    load.files = lambda digest: archive.unpack(load.folder.artifacts[digest])
    return load


def test_a_task_has_harbors_defaults(load):
    (read,) = load(task()).task.tasks
    (step,) = read.steps
    assert (read.name, read.environment.HasField("image")) == ("set", False)
    assert step.agent.network == step.verifier.phase.network == Network(public=True)
    assert (step.agent.timeout_seconds, step.verifier.phase.timeout_seconds) == (0, 600)
    assert load.files(step.solution_digest)["solve.sh"].kind is archive.Kind.EXECUTABLE


def test_an_older_file_reads_as_a_newer_one(load):
    old = 'version = "1.0"\n[environment]\nmemory = "2G"\nstorage = "512M"\nallow_internet = false'
    new = '[environment]\nmemory_mb = 2048\nstorage_mb = 512\nnetwork_mode = "no-network"'
    assert load(task(old)) == load(task(new))
    assert load(task(new)).task.tasks[0].environment.memory_mib == 2048


def test_a_step_overrides_its_task(load):
    config = """
        artifacts = ["/app/a"]
        environment = {network_mode = "allowlist", allowed_hosts = ["*.Example.com."]}
        agent = {timeout_sec = 5, user = 1000}
        verifier = {network_mode = "no-network", env = {A = "1", B = "2"}}
        [[steps]]
        name = "one"
        min_reward = 0.5
        [[steps]]
        name = "two"
        artifacts = [{source = "b/", exclude = ["*.log"]}]
        agent = {network_mode = "public", timeout_sec = 7}
        verifier = {environment_mode = "separate", env = {B = "3"}}
    """
    files = with_steps(config, one=(rewarding(), ""), two=(rewarding(), ""))
    one, two = load(files | DOCKERFILE | {"tests/shared.sh": ""}).task.tasks[0].steps
    assert (one.agent.network.allowed_hosts, two.agent.network.public) == (["*.example.com"], True)
    assert [(s.agent.timeout_seconds, s.agent.user) for s in (one, two)] == [
        (5, "1000"),
        (7, "1000"),
    ]
    assert (dict(two.verifier.phase.variables), two.verifier.phase.network) == (
        {"A": "1", "B": "3"},
        Network(),
    )
    assert [step.verifier.HasField("environment") for step in (one, two)] == [False, True]
    assert [each.source for each in two.artifacts] == ["/app/a", "b"]
    assert [list(load.files(d)) for d in two.verifier.tests_digests] == [["shared.sh"], ["test.sh"]]
    assert dict(one.min_rewards) == {"reward": 0.5}


def test_an_image_holds_the_environment_with_its_history_and_nothing_else(load):
    more = {"environment/repo/.git/HEAD": "", "tests/__pycache__/a.pyc": "", "README.md": ""}
    (read,) = load(task() | DOCKERFILE | more).task.tasks
    assert list(load.files(read.environment.image.context_digest)) == [
        "Dockerfile",
        "repo/.git/HEAD",
    ]
    assert not {"README.md", "tests/__pycache__/a.pyc"} & load.folder.files.keys()


def test_a_canary_is_not_shown_to_the_agent(load):
    files = task() | {"instruction.md": "<!-- canary 1 -->\r\n# a CANARY\r\n\r\n  Go.\r\n# canary"}
    assert load(files).task.tasks[0].steps[0].instruction == "  Go.\n# canary"


def test_an_unknown_key_is_pointed_out_once(load):
    typo = task("[agent]\ntimeout_secs = 5\n[metadata]\nanything = 1")
    assert load(task_set(a=typo, b=typo)).warnings == [
        "In 2 tasks, such as a, task.toml has the unknown key 'agent.timeout_secs' "
        "(did you mean 'timeout_sec'?), which is ignored."
    ]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (task("a = "), r"task.toml: not valid TOML"),
        (task('[agent]\ntimeout_sec = "long"'), r"'agent.timeout_sec' must be a number"),
        (task("[verifier]\ntimeout_sec = nan"), r"'verifier.timeout_sec' must be a number"),
        (task('[environment]\nmemory = "lots"'), r"such as '2G'"),
        (task('[agent]\nnetwork_mode = "none"'), r"cannot be 'none'"),
        (task('[agent]\nnetwork_mode = ""'), r"cannot be ''"),
        (task('[agent]\nallowed_hosts = ["a.test"]'), r"needs network_mode"),
        (task('agent = {network_mode = "allowlist", allowed_hosts = ["http://a"]}'), "no scheme"),
        (task('[environment]\ndocker_image = "--privileged"'), "not the name of an image"),
        (task('[environment]\nworkdir = "/usr/src"'), "needs a Dockerfile"),
        (task('artifacts = ["../x"]'), "without '..'"),
        (task('[[steps]]\nname = "../tests"'), "name of a folder in steps/"),
        (task('[[steps]]\nname = "a"'), "steps/a/instruction.md: this file is missing"),
        (task(test="#!/bin/bash\r\ntrue\r\n"), "tests/test.sh: .* Windows line ends"),
        (task(solution="\ufefftrue\n"), "solution/solve.sh: .* byte order mark"),
        (task(solution="", solution__run=""), "solution/solve.sh: this file is missing"),
        (task(environment__dockerfile="FROM a"), "name it Dockerfile"),
        (task() | {"instruction.md": " \n"}, "instruction.md: this file is empty"),
        ({"task.toml": "", "instruction.md": "Go."}, "tests/test.sh: this file is missing"),
        (task_set(a=task(), b={"instruction.md": "Go."}), "b/task.toml: this file is missing"),
    ],
)
def test_a_mistake_is_named(load, files, message):
    with pytest.raises(BadInput, match=message):
        load(files)


@pytest.mark.parametrize(
    ("files", "name"),
    [
        (task("[environment]\ngpus = 1"), "GPUs"),
        (task('[environment]\nos = "Windows"'), "Windows"),
        (task('[[environment.mcp_servers]]\nname = "a"'), "MCP servers"),
        (task() | {"environment/docker-compose.yaml": ""}, "several services"),
        (task('artifacts = [{source = "/a", service = "db"}]'), "several services"),
        (task("[verifier.environment]\ngpus = 2"), "GPUs"),
        (task('[agent]\nuser = "root"'), "a user without a Dockerfile"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(load, files, name):
    tasks = load(task_set(plain=task(), odd=files)).task.tasks
    with pytest.raises(BadInput, match=f"does not support {name}.*, as in odd"):
        selected(tasks, RunSpec())
    spec = RunSpec(skip_unsupported=True)
    assert ([each.name for each in selected(tasks, spec)], spec.unsupported_tasks) == (
        ["plain"],
        ["odd"],
    )


def test_tasks_are_chosen_by_name_pattern_and_tag(load):
    easy = task('[metadata]\ndifficulty = "easy"\ntags = [1, "git"]')
    tasks = load(task_set(fix_a=easy, fix_b=task(), other=easy)).task.tasks

    def names(**choice):
        return [each.name for each in selected(tasks, RunSpec(**choice))]

    assert names(tasks=["fix_*"]) == ["fix_a", "fix_b"]
    assert names(tags=["git"], skipped_tasks=["other"]) == ["fix_a"]
    with pytest.raises(BadInput, match="no task 'othre'; did you mean 'other'"):
        names(tasks=["othre"])


@pytest.mark.parametrize(
    ("name", "text", "rewards"),
    [
        ("reward.txt", " 0.25\n", {"reward": 0.25}),
        ("reward.json", '{"a": true, "b": 2}', {"a": 1, "b": 2}),
        ("reward.json", "1", {"reward": 1}),
        *(("reward.txt", text, None) for text in ("", "nan", "1e999", "passed", "1\n0")),
        *(("reward.json", text, None) for text in ("{}", "[1]", '{"a": "1"}', '{"a": NaN}', "{")),
    ],
)
def test_only_finite_numbers_are_rewards(name, text, rewards):
    if rewards:
        assert parse_rewards(name, text.encode()) == rewards
    else:
        with pytest.raises(ValueError, match="holds no reward"):
            parse_rewards(name, text.encode())


def test_only_a_dockerfiles_images_are_replaced():
    text = """\
ARG VERSION=3.13
# FROM a-comment
from --platform=linux/amd64 python:${VERSION} AS Build
RUN python <<EOF
from users
EOF
RUN echo \\
  FROM nowhere
FROM build
COPY --chmod=755 --from=ghcr.io/a/b:1 /b /b
COPY --from=0 /a /a
FROM \\
  ubuntu"""
    images = ["python:3.13", "ghcr.io/a/b:1", "ubuntu"]
    assert dockerfile.images_in(text) == images
    assert dockerfile.with_images(text, dict.fromkeys([*images, "users", "build"], "X")) == (
        text.replace("python:${VERSION}", "X").replace("ghcr.io/a/b:1", "X").replace("ubuntu", "X")
    )
    spellings = "ubuntu", "docker.io/ubuntu", "library/ubuntu", "docker.io/library/ubuntu:latest"
    assert len(set(map(dockerfile.full_name, spellings))) == 1
    assert dockerfile.full_name("localhost:5000/a") == "localhost:5000/a:latest"
