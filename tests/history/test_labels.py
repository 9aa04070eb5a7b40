import pytest

from proctor.errors import BadInput
from proctor.labels import parse_labels, version_name, with_git_labels
from proctor.v1.scheduler_pb2 import RetryRunRequest
from tests.history.helpers import commit, git, rescore, run_suite
from tests.support.folders import write


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name in ("GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME", "BRANCH_NAME"):
        monkeypatch.delenv(name, raising=False)
    for name in ("GITHUB_SHA", "CI_COMMIT_SHA", "GIT_COMMIT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    return write(tmp_path, {"cases.csv": "input,expect\nhi,fine\n"})


@pytest.fixture
def head(folder):
    git(folder, "init", "--quiet", "--initial-branch", "main")
    return commit(folder)


async def test_the_client_labels_a_run_with_the_commit_and_the_branch(services, head):
    async def labels_of(**labels):
        agent = "python:tests.runner.agents:behaves_as_told"
        run, _ = await services.finish(await services.client.start("cases.csv", agent, **labels))
        return dict(run.spec.labels)

    assert await labels_of() == {"commit": head, "branch": "main"}
    assert await labels_of(labels={"branch": "", "team": "a"}) == {"commit": head, "team": "a"}
    assert await labels_of(labels={"commit": ""}) == {}
    assert await labels_of(labels={"commit": "v2"}) == {"commit": "v2"}


def test_each_uncommitted_edit_has_a_label_of_its_own(folder, head):
    def after(files):
        write(folder, files)
        return with_git_labels({})

    same = after({"cases.csv": (folder / "cases.csv").read_text(), "result.json": "{}"})
    assert same == {"commit": head, "branch": "main"}
    edits = [after({"cases.csv": text}) for text in ("one", "two", b"\0\xfe", b"\0\xff", "one")]
    assert len({each["dirty"] for each in edits}) == 4
    assert edits[0] == edits[-1]
    assert (version_name(same), version_name(edits[0])) == (head[:7], f"{head[:7]}+")


def test_a_detached_head_takes_its_branch_from_ci(folder, head, monkeypatch):
    monkeypatch.setenv("GITHUB_REF_NAME", "7/merge")
    monkeypatch.setenv("GITHUB_HEAD_REF", "feature")
    assert with_git_labels({})["branch"] == "main"
    git(folder, "switch", "--quiet", "--detach")
    assert with_git_labels({}) == {"commit": head, "branch": "feature"}
    monkeypatch.setenv("GITHUB_HEAD_REF", "")
    assert with_git_labels({})["branch"] == "7/merge"
    monkeypatch.delenv("GITHUB_REF_NAME")
    assert with_git_labels({}) == {"commit": head}


def test_without_git_only_ci_can_name_the_commit(head, monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    assert with_git_labels({"team": "a"}) == {"team": "a"}
    monkeypatch.setenv("CI_COMMIT_SHA", head)
    monkeypatch.setenv("CI_COMMIT_REF_NAME", "main")
    assert with_git_labels({}) == {"commit": head, "branch": "main"}


def test_a_folder_with_no_repository_or_no_commit_adds_no_label(folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("GITHUB_SHA", "a" * 40)
        assert with_git_labels({}) == {}
    git(folder, "init", "--quiet")
    assert with_git_labels({}) == {}


def test_a_value_may_hold_signs_and_spaces():
    assert parse_labels([" query = a=b c ", "gone="]) == {"query": "a=b c", "gone": ""}


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        (["team"], "as KEY=VALUE, not 'team'"),
        (["=a"], "cannot be a label's key"),
        (["my team=a"], "'my team' cannot be a label's key"),
        (["k" * 65 + "=a"], "up to 64"),
        (["team=" + "a" * 257], "at most 256"),
        (["team=a\nb"], "one line"),
        (["team=\x1b[31mred"], "one line"),
        (["team=\udcff"], "one line"),
        (["team=a", "team=b"], "given twice"),
        ([f"k{n}=a" for n in range(51)], "at most 50"),
    ],
)
def test_a_bad_label_is_refused(pairs, message):
    with pytest.raises(BadInput, match=message):
        parse_labels(pairs)


async def test_a_retry_and_a_rescore_keep_add_and_remove_labels(services):
    first = await run_suite(services, "labelled", labels={"commit": "a", "team": "x"})
    request = RetryRunRequest(run_id=first.id, labels={"team": "y", "why": "outage"})
    retried, _ = await services.finish(await services.client.retry_run(request))
    assert retried.spec.labels == {"commit": "a", "team": "y", "why": "outage"}
    rescored = await rescore(services, retried, labels={"commit": ""})
    assert rescored.spec.labels == {"team": "y", "why": "outage"}
    assert (await services.client.get_run(first.id)).spec.labels == {"commit": "a", "team": "x"}
    with pytest.raises(BadInput, match="cannot be a label's key"):
        await rescore(services, first, labels={"a b": "c"})
