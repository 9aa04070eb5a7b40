"""Chains of features, and comparisons of existing programs, on challenges that need no browser."""

import csv
import io
import re

import pytest

from proctor import loader
from proctor.errors import BadInput
from tests.support.folders import EXTENDS, GREETER, write
from tests.support.provider import ASK, CALL

WORDS = "one", "two", "three"


def patch(number, line):
    return f"--- /dev/null\n+++ b/{number}.txt\n@@ -0,0 +1 @@\n+{line}\n"


CHAIN = {
    "benchmark.yaml": """kind: evolvability
max_points: 10
updates: [one.txt, two.txt, more/three.txt]
tests:
  - {name: is there, stage: base, command: test -f base.txt}
"""
    + "".join(
        f"  - {{name: {word}, stage: feature, update: {n}, command: grep -q {word} {n}.txt}}\n"
        for n, word in enumerate(WORDS, start=1)
    ),
    "initial-prompt.txt": "Begin.",
    "one.txt": "1 one",
    "two.txt": "2 two",
    "more/three.txt": "3 three",
    "references/plain/program/base.txt": "base\n",
    **{
        f"references/plain/changes/way/{n}-{word}.patch": patch(n, word)
        for n, word in enumerate(WORDS, start=1)
    },
    "references/plain/changes/way/2-planted-bug-typo.patch": patch(2, "tow").rstrip(),
}
# Feature N takes N lines and N calls.
ADDS = ASK + 'set -- $1; for _ in $(seq $1); do ask "$*"; echo $2 >> $1.txt; done\n'


@pytest.mark.slow
def test_a_chain_carries_its_code_forward_and_ends_at_a_broken_link(proctor, provider):
    write(proctor.folder / "chain", CHAIN)
    forgets = ADDS + "[ $1 != 2 ] || rm 1.txt\n"
    write(proctor.folder, {"adds.sh": ADDS, "forgets.sh": forgets, "app/base.txt": "mine\n"})
    extenders = "--extender", "adds.sh", "--extender", "forgets.sh", "--attempts", 1
    result = proctor.json("existing", "chain", "app", *extenders)
    (trial,), (summary,) = result["trials"], result["summaries"]
    assert [(each["update"], each["points"]) for each in trial["attempts"]] == [
        *[(1, 9), (2, 8), (3, 7)],
        *[(1, 9), (2, 0), (3, 0)],
    ]
    assert (trial["outcome"], trial["score"]) == ("OUTCOME_PASSED", 5.5)
    _, broken, untried = trial["attempts"][3:]
    assert (broken["reason"][:12], broken["tests"]["skipped_tests"]) == ("'one' failed", ["two"])
    assert (untried["reason"], "build" in untried) == ("not tried, since feature 2 failed", False)
    assert sorted({each.prompt for each in provider.requests}) == ["1 one", "2 two", "3 three"]
    assert [
        (u["mean_lines"], u["mean_tokens"], u["mean_cost_usd"]) for u in summary["updates"]
    ] == [(n, 1100 * n, pytest.approx(CALL * n)) for n in (1, 2, 3)]
    assert summary["extender_spend"]["cost_usd"] == pytest.approx(CALL * 9)

    text = proctor("report", "latest").stdout
    assert "app took 1 → 2 → 3." in text
    assert re.search(r"app +3 +1 of 2 +3 +3,300 +\$0\.0036 +3\.5", text), text
    page = proctor("report", "latest", "--format", "html").stdout
    assert re.findall(r"<figcaption><b>(.*?)</b>", page) == [
        f"{name} per feature" for name in ("Lines", "Tokens", "Cost")
    ]
    rows = csv.DictReader(io.StringIO(proctor("report", "latest", "--format", "csv").stdout))
    assert [row["update"] for row in rows] == ["", *"123123"]


@pytest.mark.slow
def test_a_link_with_no_verdict_is_no_zero_and_a_retry_goes_on_from_it(proctor):
    write(proctor.folder / "chain", CHAIN)
    stalls = "set -- $1; [ $1 != 2 ] || exec no-such-tool; echo $2 > $1.txt\n"
    write(proctor.folder, {"stalls.sh": stalls, "app/base.txt": "mine\n"})
    arguments = "existing", "chain", "app", "--extender", "stalls.sh", "--attempts", 1
    (trial,) = proctor.json(*arguments, status=3)["trials"]
    assert [each["outcome"][8:] for each in trial["attempts"]] == ["PASSED", *["UNSCORED"] * 2]
    assert (trial["outcome"], "score" in trial) == ("OUTCOME_UNSCORED", False)
    assert trial["score_if_unscored_were_zero"] == 3
    progress = proctor("retry", "latest", status=3).stderr
    assert ("feature 1: working" in progress, "feature 2: working" in progress) == (False, True)


@pytest.mark.slow
def test_a_chain_is_validated_link_by_link(proctor):
    write(proctor.folder / "chain", CHAIN)
    text = proctor("validate", "chain").stdout
    assert "chain is sound. The tests caught 1 of 1 planted bug" in text
    assert re.search(r"way, feature 1 +fail only the next feature +two +PASSED", text), text
    early = CHAIN | {
        "references/plain/changes/way/1-one.patch": patch(1, "one") + patch(3, "three")
    }
    early["references/plain/changes/way/3-three.patch"] = patch(4, "nothing")
    write(proctor.folder / "chain", early)
    assert "'three' passes without the feature" in proctor("validate", "chain", status=1).stdout


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("update: 2, ", "", "the test 'two' needs an 'update', from 1 to 3"),
        ("update: 2", "update: 4", "there is no update 4; the challenge has 3 updates"),
        ("update: 2", "update: 1", "no test has 'update: 2'"),
        ("stage: base", "stage: base, update: 1", "'update' is for a test with 'stage: feature'"),
        ("two.txt", "one.txt", "lists one.txt twice"),
        ("two.txt", "2.txt", "2.txt: this file is missing"),
        ("two.txt", "../two.txt", "inside the benchmark's folder"),
        ("way/3-three", "way/three", "its name starts with its update's number"),
        ("way/3-three", "way/2-three", "one patch for update 2, besides any planted bugs"),
        ("initial-prompt", "update-prompt", "list it in 'updates', or remove it"),
    ],
)
def test_a_faulty_chain_is_refused_by_its_cause(tmp_path, old, new, error):
    files = CHAIN | {"benchmark.yaml": CHAIN["benchmark.yaml"].replace(old, new)}
    if old not in CHAIN["benchmark.yaml"]:
        files = {path.replace(old, new): text for path, text in files.items()}
    with pytest.raises(BadInput, match=re.escape(error)):
        loader.load(loader.read(write(tmp_path, files)))


# It must also change every copy of the greeting.
EVERYWHERE = (
    "! grep -r hidden-test-text . || exit\n"
    + EXTENDS
    + "for copy in *.copy; do [ ! -f $copy ] || echo bye >> $copy; done\n"
)
PROGRAMS = {
    "extend.sh": EVERYWHERE,
    **dict.fromkeys(("old/app/greet.sh", "new/app/greet.sh"), "echo hello # ours\n"),
    **{f"old/app/{name}.copy": f"{name}\n" for name in "abc"},
    "broken/greet.sh": "echo hullo\n",
}
COMPARING = "--extender", "extend.sh", "--attempts", 4


@pytest.mark.slow
def test_a_refactoring_is_measured_by_its_attempts(proctor):
    write(proctor.folder, PROGRAMS)
    challenge = {path: text for path, text in GREETER.items() if path != "initial-prompt.txt"}
    for version in "old", "new":  # it is kept in the repository
        write(proctor.folder / version / "app/greeter", challenge)
    greeter = "new/app/greeter"
    arguments = "existing", greeter, "old/app", "new/app", *COMPARING, "--fail-if-worse"
    result = proctor.json(*arguments)
    (found,) = result["against_control"]
    assert (found["score"]["difference"], found["lines"]["difference"]) == (3, -3)
    assert 0 < found["score"]["interval"]["low"] < 3 <= found["score"]["interval"]["high"]
    assert (result["summaries"][1]["gain"], result["gate"]["outcome"]) == (3, "OUTCOME_PASSED")
    assert [(each["agent"][:3], each["path"]) for each in result["common_files"]] == [
        *(("old", f"{name}.copy") for name in "abc"),
        *(("old", "greet.sh"), ("new", "greet.sh")),
    ]
    page = proctor("report", "latest", "--format", "html").stdout
    assert "new/app is cheaper to extend than old/app: 9 points against 6, a difference" in page
    assert page.partition("side by side")[2].partition("<h2>")[0].count('class="diff"') == 2
    assert "<b>Latency</b>" not in page
    assert "Left out so that extenders cannot read the challenge: app/greeter." in page
    assert "is better than old/app" in proctor("compare", "latest").stdout

    few = proctor(*arguments, "--attempts", 3, status=2).stderr
    assert "no difference could be shown; raise --attempts" in few
    alone = proctor("existing", greeter, "old/app", *COMPARING, "--fail-if-worse", status=2)
    assert "needs a second program" in alone.stderr
    building = proctor("run", greeter, "extend.sh", *COMPARING, status=2)
    assert "has no initial-prompt.txt" in building.stderr


@pytest.mark.slow
def test_a_folder_of_challenges_gates_a_change_for_the_worse(proctor):
    for name in "ab":
        write(proctor.folder / "challenges" / name, GREETER | {"update-prompt.txt": name})
    write(proctor.folder, PROGRAMS)
    programs = "new/app", "old/app", "broken"
    done = proctor("existing", "challenges", *programs, *COMPARING, "--fail-if-worse", status=1)
    assert done.stdout.count("old/app is dearer to extend than new/app") == 2
    assert "the gate is FAILED: broken fails its base tests." in done.stderr
    assert "new/app ranks first" in done.stdout
