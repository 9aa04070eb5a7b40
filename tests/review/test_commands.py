"""`proctor label` and `proctor agreement`."""

import pytest

from tests.support.command import ROOT
from tests.support.folders import write
from tests.support.provider import verdict


def words(done):
    return " ".join(done.stdout.split())


def test_verdicts_are_imported_whole_or_not_at_all_and_then_compared(proctor):
    good = "case_id,verdict,note,author,mood\na,pass\nb,pass,Close enough\nc,fail\nd,pass,,other\n"
    files = {
        "cases.csv": "id,input,expected\na,A,A\nb,B,X\nc,C,X\nd,D,D\n",
        "echo.py": "def answer(question): return question",
        "good.csv": good,
        "bad.csv": f"{good}\naa,pass\n",
    }
    write(proctor.folder, files)
    run = proctor.json("run", "cases.csv", "--agent", "python:echo:answer")["run"]["id"]
    refusal = proctor("label", "latest", "bad.csv", status=2).stderr
    assert f"bad.csv:7: run {run} has no finished trial of 'aa'" in refusal
    assert "did you mean 'a'? Nothing was stored." in refusal
    assert "No verdict of this run can be compared" in words(proctor("agreement", run))

    done = proctor("label", "latest", "good.csv", "--author", "first-reviewer")
    assert f"Stored 4 reviews beside run {run}." in done.stdout
    assert "good.csv: these columns are ignored: mood" in done.stderr
    found = proctor.json("agreement", run)
    keys = "labelled", "agreed", "rate", "kappa", "false_passes", "false_fails"
    assert [found[key] for key in keys] == [4, 3, 0.75, 0.5, 0, 1]
    text = words(proctor("agreement", run))
    assert 'b 2 python:echo:answer FAILED not met: contains "X" first-reviewer passed it' in text
    assert "People agree with 3 of 4 verdicts: 75% (95% interval: 30.1% to 95.4%)." in text
    assert "The run passed 0 that people failed, and failed 1 that people passed." in text


@pytest.mark.slow
def test_a_scoring_sheet_becomes_labels_that_outlive_a_rescore(proctor, provider):
    answer = ROOT / "benchmarks/merge-ranges/references/sorted-sweep.md"
    provider.otherwise = lambda asked: verdict("yes" if "mini" in asked.body["model"] else "no")
    proctor("grade", "merge-ranges", answer, "--judge", "openai:gpt-5.4-mini")
    sheet = proctor("report", "latest", "--format", "sheet").stdout
    filled = sheet.replace("holds:\n", "holds: no\n", 1).replace("holds:\n", "holds: yes\n")
    write(proctor.folder, {"sheet.yaml": filled})
    assert proctor.json("label", "latest", "sheet.yaml", "--author", "the team")["stored"] == 3

    proctor("rescore", "latest", "--judge", "openai:gpt-5.5")
    found = proctor.json("agreement", "latest")
    keys = "judge", "labelled", "agreed", "false_passes", "false_fails"
    assert [[each[key] for key in keys] for each in (found, *found["related"])] == [
        ["openai:gpt-5.5", 3, 1, 0, 2],
        ["openai:gpt-5.4-mini", 3, 2, 1, 0],
    ]
    differing = {(e["criterion"], e["reviews"][0]["author"]) for e in found["disagreements"]}
    assert differing == {("explained", "the team"), ("growth", "the team")}

    # What the sheet decided would only agree with the sheet.
    proctor("rescore", "latest", "--sheet", "sheet.yaml")
    found = proctor.json("agreement", "latest")
    assert (found["labelled"], found["unscored"]) == (0, 3)
