"""Real coding agents, the model tester and the commands around them, on a challenge whose stored
scripts fit none of the apps that the agents build."""

import itertools
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from proctor import changes, loader
from proctor_supervisor import archive
from tests.support.apps import page
from tests.support.coding import runs
from tests.support.folders import EXTENDS, GREETER, PROMPTS, write
from tests.support.testing import Line, act, expect, follows, report, task

TESTER = "--tester", "anthropic:claude-haiku-4-5"
BUGS_IN_WEB_APPS = {"todolist-easy": 4, "room-booking": 3, "pixel-art": 3, "calculator": 3}
BUGS_IN_WEB_APPS |= {"lending-library": 3}
NOTES = PROMPTS | {
    "benchmark.yaml": """kind: evolvability
max_points: 20
tests:
  - {name: adds, stage: base, check: Add two notes.}
  - {name: stars agree, stage: feature, per_control: the star, check: Star the second note.}
"""
}
APP = page("""<input placeholder="New note" id=text onkeydown="event.key == 'Enter' && add()"><ul id=list></ul>
<script>
const star = (item) => (item.querySelector("output").value = "starred");
function add() {
  list.insertAdjacentHTML("beforeend", `<li><b>${text.value}</b>
    <output>plain</output>
  </li>`);
}
</script>
""")  # noqa: E501
STAR = '<button onclick="star(this.parentNode)">Star</button>'
PIN = '<button onclick="">Pin</button>'
BUILD = "\n".join(f"printf %s {shlex.quote(text)} > {name}" for name, text in APP.items())


def adds(*lines):
    return "; ".join(f"sed -i '/<output>plain/a {line}' index.html" for line in lines)


def model_tester(request):
    """It adapts to what it is shown, as far as these apps differ."""
    entry = Line("textbox")
    add_two = [
        step
        for note in ("milk", "bread")
        for step in (act("fill", entry, note), act("press", entry, "Enter"))
    ]
    if "report" in request.tools:
        buttons = sorted(set(re.findall(r'button \\"(\w+)', json.dumps(request.body["messages"]))))
        return follows(request, add_two, [report("the star", *buttons)])
    if control := re.search(r"set things up:\n.*\n(\w+)", task(request)):
        second = act("click", Line(f'button "{control[1]}"', 1))
        return follows(request, add_two, [second, expect(Line("status", 1), "equals", "starred")])
    return follows(request, add_two, [expect(Line("status", 1), "equals", "plain")])


@pytest.mark.slow
def test_from_a_coding_agent_to_a_report_with_nothing_but_keys(proctor, provider):
    def model(request):
        if request.body["model"] == "claude-haiku-4-5" and request.tools:
            return model_tester(request)
        if "Write greet.sh" in str(request.body):
            return runs(request, BUILD)
        # Codex also rewords the input, so the recording does not fit; and its Pin does nothing.
        by_codex = f"{adds(STAR, PIN)}; sed -i 's/New note/Jot/' index.html"
        return runs(request, by_codex if request.path == "/v1/responses" else adds(STAR))

    provider.otherwise = model
    write(proctor.folder / "notes", NOTES)
    options = *TESTER, "--attempts", 2, "--keep-going", "--playwright-out-dir", "out"
    result = proctor.json("run", "notes", "--agent", "claude-code", *options)
    (trial,), (summary,) = result["trials"], result["summaries"]
    assert [
        (each["agent"], each["points"], [test["name"] for test in each["tests"]["results"]])
        for each in trial["attempts"]
    ] == [
        *[("claude-code", 19, ["adds", "stars agree [Star]"])] * 2,
        *[("codex", 0, ["adds", "stars agree [Pin]", "stars agree [Star]"])] * 2,
    ]
    methods = [[t["method"][7:] for t in each["tests"]["results"]] for each in trial["attempts"]]
    assert sorted(methods) == [*[["MODEL"] * 3] * 2, ["REPLAY", "MODEL"], ["REPLAY"] * 2]
    assert (summary["mean_score"], summary["tester_calls_saved"]) == (9.5, 9)
    parties = summary, summary["extender_spend"], summary["tester_spend"]
    billed = [each for each in provider.requests if "count_tokens" not in each.path]
    assert sum(int(each["usage"]["output_tokens"]) for each in parties) == 100 * len(billed)
    assert sum(each["cost_usd"] for each in parties) == pytest.approx(result["run"]["spent_usd"])

    text = proctor("report", "latest").stdout
    for party in ("the agent", "extender claude-code", "extender codex", f"tester {TESTER[1]}"):
        assert re.search(rf"{party} +[\d,]+ +0 +[\d,]+ +\$0\.\d+", text), text
    assert "Replays saved 9 calls." in text
    page = proctor("report", "latest", "--format", "html").stdout
    assert page.count("The agent&#39;s transcript") == 5

    script = proctor.folder / "out/trial-1-claude-code/attempt-3/02-stars-agree-Pin/reproduce.sh"
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    asked, environment = len(provider.requests), proctor.environment | {"PATH": path}
    again = subprocess.run([script], env=environment, capture_output=True, text=True)
    assert (again.returncode, len(provider.requests)) == (1, asked), again.stderr
    assert 'with "bread" to read "starred", but found "plain"' in " ".join(again.stdout.split())


def test_a_missing_key_is_reported_before_anything_runs(proctor, provider):
    write(proctor.folder / "notes", NOTES)
    no_openai = {"OPENAI_API_KEY": "", "OPENAI_BASE_URL": ""}
    for options, cause in [
        (("--agent", "claude-code"), "OPENAI_API_KEY is not set, and codex needs it"),
        (("--agent", "claude-code:openai:gpt-6.1-sol"), "cannot work with the provider openai"),
    ]:
        assert cause in proctor("run", "notes", *options, status=2, **no_openai).stderr
    test = "test", "notes", write(proctor.folder / "app", APP), "--tester", "openai:gpt-6.1-sol"
    assert "OPENAI_API_KEY is not set" in proctor(*test, status=2, **no_openai).stderr
    assert (proctor.json("runs")["runs"], provider.requests) == ([], [])


@pytest.mark.slow
def test_refactor_shows_the_gain_over_the_premade_program(proctor):
    premade = {"premade-pre-refactor/greet.sh": "echo hello\n", "premade-pre-refactor/mess": ""}
    scripts = {
        "tidy.sh": 'grep -q "Write greet.sh" <<<"$1" && rm mess',
        "idle.sh": "true",
        "breaks.sh": "rm greet.sh",
        "extend.sh": f"{EXTENDS}[ ! -e mess ] || seq 3 > mess",
    }
    write(write(proctor.folder, scripts) / "greeter", GREETER | premade)
    agents = [word for name in list(scripts)[:3] for word in ("--agent", name)]
    command = "refactor", "greeter", "--extender", "extend.sh", "--attempts", 1
    summaries = proctor.json(*command, *agents)["summaries"]
    assert [(each["agent"], each["mean_score"], each.get("gain")) for each in summaries] == [
        ("tidy.sh", 9, 3),
        ("idle.sh", 6, 0),
        ("breaks.sh", 0, -6),
        ("premade (control)", 6, None),
    ]
    text = proctor(*command, *agents[:2], "--fail-under", 7).stdout
    assert "tidy.sh scores 9 of 10. Against the untouched program, that is +3." in text
    assert proctor.json("retry", "latest")["run"]["trial_count"] == 2


@pytest.mark.slow
def test_validate_names_each_way_in_which_a_challenge_is_unsound(proctor):
    stored = "references/plain/changes"
    good = GREETER[f"{stored}/branch.patch"]
    bad = good.replace("echo goodbye", "echo hello")
    vacuous = "  - {name: anything, stage: feature, command: 'true'}\n"
    flaws = {f"{stored}/planted-bug-none.patch": good, f"{stored}/wrong.patch": bad}
    write(proctor.folder / "sound", GREETER | {f"{stored}/planted-bug-a.patch": bad})
    write(
        proctor.folder / "not",
        GREETER | flaws | {"benchmark.yaml": GREETER["benchmark.yaml"] + vacuous},
    )
    assert "sound is sound. The tests caught 1 of 1" in proctor("validate", "sound").stdout
    assert [
        each["reason"][:38] for each in proctor.json("validate", "not", status=1)["trials"]
    ] == [
        "'anything' passes without the feature",
        "",
        "no test caught the bug",
        "'bids farewell' failed: the command ex",
    ]


def test_validate_warns_of_a_test_that_passes_on_an_early_exit(proctor):
    sources = "  - {name: has no error, stage: base, command: 'source greet.sh; [ $? = 0 ]'}\n"
    write(proctor.folder / "lax", GREETER | {"benchmark.yaml": GREETER["benchmark.yaml"] + sources})
    result = proctor.json("validate", "lax")
    (warning,) = [note for note in result["notes"] if "at once" in note]
    assert "'has no error' passes on a program that exits with 0" in warning
    assert "`isolated: true`" in warning
    assert [trial["outcome"] for trial in result["trials"]] == ["OUTCOME_PASSED"] * 2


@pytest.mark.slow
def test_validate_measures_a_tester_and_ignores_the_scripts(proctor, provider):
    def careless(request):
        """It never tries to go below zero."""
        count, up, down = {"role": "status"}, {"text": "Up"}, {"text": "Down"}
        if "Raise it twice" in task(request):
            return follows(
                request, [act("click", up), act("click", up), expect(count, "equals", "2")]
            )
        steps = [expect(down), act("click", up), act("click", down), expect(count, "equals", "0")]
        return follows(request, steps)

    provider.otherwise = careless
    proctor("init", "evolvability", "counter")
    assert "2 tests, 1 reference" in proctor("validate", "counter", "--files-only").stdout
    found = proctor.json("validate", "counter", *TESTER, status=1)["validation"]
    assert found.pop("spend")["cost_usd"] == pytest.approx(0.0015 * len(provider.requests))
    assert found == {
        "bugs": 1,
        "bugs_caught": 0,
        "bugs_missed": 1,
        "sound_programs": 2,
        "false_alarms": 0,
        "undecided": 0,
        "missing_features_passed": 0,
        **{name: [] for name in ("tasks_passing_untouched", "tasks_failing_solved", "flaky_tasks")},
    }


def test_a_folder_of_prompts_needs_only_its_tests(proctor):
    prompts = PROMPTS | {"update-prompt.txt": "\ufeff  Add: {this}\r\n\r\n\t# and that\r\n"}
    folder = write(proctor.folder / "theirs", prompts | {"premade-pre-refactor/a.js": ""})
    assert "`proctor init evolvability DIR`" in proctor("validate", folder, status=2).stderr
    assert proctor.json("init", "evolvability", folder)["files"] == [str(folder / "benchmark.yaml")]
    base, feature = proctor.json("list-tests", folder)["tests"]
    assert base["how"] == "by the --tester model, whose recording is replayed on the attempts"
    assert feature["check"].endswith("Add: {this}\n\n\t# and that")
    assert "exists already" in proctor("init", "evolvability", folder, status=2).stderr


@pytest.mark.timeout(1200)  # it installs, starts and tests every stored program
@pytest.mark.parametrize(
    ("name", "bugs"),
    [
        pytest.param("expense-splitter", 3, marks=pytest.mark.slow),
        *(pytest.param(*each, marks=pytest.mark.challenges) for each in BUGS_IN_WEB_APPS.items()),
    ],
)
def test_a_bundled_challenge_is_sound(proctor, name, bugs):
    result = proctor.json("validate", name)
    found = result["validation"]
    assert not result["trials"][0].get("passed_on_early_exit")
    assert (found["bugs_caught"], found["false_alarms"]) == (bugs, 0)
    challenge = loader.load(loader.read_bundled(name)).evolvability
    assert challenge.premade_digest
    assert all(test.command or test.browser.check for test in challenge.test_plan.tests)


def test_a_poor_design_grows_dearer_along_the_bundled_chain_and_a_good_one_does_not():
    folder = loader.read_bundled("lending-library")
    curves = {}
    for reference in loader.load(folder).references:
        versions = [reference, *(each for each in reference.changes if not each.planted_bug)]
        programs = [archive.unpack(folder.artifacts[each.workspace_digest]) for each in versions]
        pairs = itertools.pairwise(programs)
        curves[reference.name] = [changes.measure(*pair)[0].lines_charged for pair in pairs]
    assert curves == {"tangled": [25, 48, 57, 68], "tidy": [17, 14, 30, 14]}
