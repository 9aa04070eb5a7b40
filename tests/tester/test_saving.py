"""What the tester need not pay for: tests after a failure, and what it has done on a sibling."""

import re

import pytest

from tests.support.apps import page
from tests.support.folders import PROMPTS, write
from tests.support.testing import expect, follows, report, task

TESTER = "--tester", "anthropic:claude-haiku-4-5", "-t", 1
NAMES = "first", "second", "third"


def adds(*words):
    lines = "".join(f"+<p>{word}</p>\n" for word in words)
    return (
        f"--- a/index.html\n+++ b/index.html\n@@ -1 +1,{len(words) + 1} @@\n <h1>base</h1>\n{lines}"
    )


def challenge(folder, changes, scripted=False):
    def test(name, stage, more=""):
        script = f", script: [{{expect: {{text: {name}}}}}]" if scripted else ""
        return f"  - {{name: {name}, stage: {stage}, check: <{name}>{more}{script}}}\n"

    tests = [test("base", "base"), *(test(name, "feature") for name in NAMES[:2])]
    tests.append(test("third", "feature", ", per_control: the word"))
    files = {"benchmark.yaml": "kind: evolvability\ntests:\n" + "".join(tests), **PROMPTS}
    program = page("") | {"index.html": "<h1>base</h1>\n"}
    files |= {f"references/plain/program/{name}": text for name, text in program.items()}
    files |= {f"references/plain/changes/{name}.patch": text for name, text in changes.items()}
    write(folder, files)


def model(request):
    if "report" in request.tools:
        name, found = report("the word", "a key")
        found["states"][0]["places"] += ["a banner"] if "banner" in task(request) else []
        return follows(request, [(name, found)])
    return follows(request, [expect({"text": re.search(r"<(\w+)>", task(request))[1]})])


def methods(attempt):
    return [each["method"][7:] for each in attempt["tests"]["results"]]


@pytest.mark.slow
def test_siblings_replay_what_fits_and_a_confirmed_failure_ends_the_testing(proctor, provider):
    provider.otherwise = model
    changes = {"a": adds(*NAMES), "b": adds(*NAMES, "x"), "c": adds(*NAMES, "banner")}
    challenge(proctor.folder / "words", changes | {"d": adds("third")})
    arguments = "run", "words", "--agent", "reference", *TESTER, "--concurrency", 1
    leader, alike, more_places, buggy = proctor.json(*arguments)["trials"][0]["attempts"]
    assert methods(leader) == ["REPLAY", "MODEL", "MODEL", "MODEL"]
    assert methods(alike) == ["REPLAY"] * 4
    assert methods(more_places) == [*["REPLAY"] * 3, "MODEL"]
    assert (methods(buggy), buggy["points"]) == (["REPLAY", "MODEL"], 0)
    assert buggy["tests"]["skipped_tests"] == ["second", "third"]
    discoveries = [task(each) for each in provider.requests if "report" in each.tools]
    assert ["control: a key" in each for each in discoveries] == [False, True, True, True]


@pytest.mark.slow
def test_a_failure_of_the_wrong_test_is_no_catch(proctor, provider):
    def confused(request):
        if "report" in request.tools:
            return model(request)
        is_wrong = "<first>" in task(request) and "planted" in task(request)
        return follows(request, [expect({"role": "heading"}, "count", "2" if is_wrong else "1")])

    provider.otherwise = confused
    challenge(proctor.folder / "words", {"planted-bug": adds("first", "third", "planted")}, True)
    result = proctor.json("validate", "words", *TESTER[:2], status=1)
    bug = result["trials"][1]
    assert (bug["should_fail"], bug["tests"]["outcome"]) == (["second"], "OUTCOME_FAILED")
    assert bug["reason"].startswith("'second' should find the bug, but only 'first' failed")
    assert (result["validation"]["bugs_caught"], result["validation"]["bugs_missed"]) == (0, 1)
