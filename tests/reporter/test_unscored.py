"""Nothing is gained by UNSCORED."""

import pytest

from proctor.kinds import KINDS
from proctor.kinds.evolvability.score import score_attempt, score_program
from proctor.kinds.evolvability.view import EvolvabilityView
from proctor.kinds.suite.view import SuiteView
from proctor.messages import outcome_name
from proctor.reporter import exports, gate
from proctor.reporter.comparison import caveats, compare
from proctor.reporter.notes import notes
from proctor.scheduler.runs.journal import without_details
from proctor.scorer.answers import copy_answer
from proctor.stats.summaries import summarize_all
from proctor.v1 import comparison_pb2 as pb
from proctor.v1.reporter_pb2 import Report
from proctor.v1.run_pb2 import RUN_STATE_COMPLETED
from proctor.v1.trial_pb2 import OUTCOME_PASSED, OUTCOME_UNSCORED, Answer, Attempt, Trial
from tests.support.reports import OUTCOMES, rank, suite_report

MARKED = {"outcome": OUTCOME_UNSCORED, "counts_as_zero": True, "reason": "it stalled"}


def program(letters, lines=100, **fields):
    """A letter per attempt, as in `suite_report`. With E, the extender's own run is marked."""
    trial = Trial(tests={"outcome": OUTCOME_PASSED}, case_id="task", **fields)
    for letter in letters:
        attempt = Attempt(build=MARKED)
        if letter != "E":
            tests = MARKED if letter == "Z" else {"outcome": OUTCOMES[letter]}
            build = {"outcome": OUTCOME_PASSED, "workspace_digest": "d"}
            attempt = Attempt(build=build, tests=tests, change={"lines_changed": lines})
        score_attempt(attempt, 300)
        trial.attempts.append(attempt)
    score_program(trial, test_only=False)
    return trial


def challenge_report(**agents):
    """Each agent has the letters and the lines of its attempts, and eight such trials."""
    report = Report(run={"kind": "evolvability", "max_score": 300, "state": RUN_STATE_COMPLETED})
    for agent, (letters, lines) in agents.items():
        report.run.spec.agents.add(name=agent)
        own = [
            program(letters, lines, agent=agent, number=len(report.trials) + n) for n in range(8)
        ]
        report.trials.extend(own)
    brief = [without_details(KINDS["evolvability"], trial) for trial in report.trials]
    report.summaries.extend(summarize_all(KINDS["evolvability"], agents, brief, "", 300))
    return report


@pytest.mark.parametrize(
    ("letters", "score", "is_marked"),
    [
        ("PZ", 100, False),
        ("PU", 200, False),
        ("PE", 200, False),
        ("ZU", None, True),
        ("EU", None, False),
    ],
)
def test_only_its_tests_make_an_attempt_count_as_zero(letters, score, is_marked):
    trial = program(letters)
    assert (trial.score if trial.HasField("score") else None) == score
    assert trial.counts_as_zero == is_marked


@pytest.mark.parametrize("step", ["build", "tests"])
def test_a_marked_step_marks_its_trial(step):
    score_program(trial := Trial(**{step: MARKED}), test_only=False)
    assert (trial.outcome, trial.counts_as_zero) == (OUTCOME_UNSCORED, True)


def test_a_marked_answer_marks_its_trial():
    copy_answer(trial := Trial(), Answer(**MARKED))
    assert trial.counts_as_zero


def test_marked_attempts_give_the_figures_of_failed_ones():
    report = challenge_report(failing=("PF", 100), stalling=("PZ", 100))
    failing, stalling = report.summaries
    assert (stalling.attempts.counted_as_zero, stalling.mean_score) == (8, 100)
    for figure in "mean_points", "pass_rate", "mean_points_interval", "pass_rate_interval":
        assert getattr(stalling.attempts, figure) == getattr(failing.attempts, figure)
    assert EvolvabilityView().tables(report)[-1].rows[-1][1:4] == ["100", "1600", "8 of 16"]


def test_marked_trials_give_the_figures_of_failed_ones():
    agents = {"control": "PPPP", "failing": "PPFF", "stalling": "PPZZ"}
    trials = [
        program(each, agent=name, number=n)
        for name, letters in agents.items()
        for n, each in enumerate(letters)
    ]
    _, failing, stalling = summarize_all(KINDS["evolvability"], agents, trials, "control", 300)
    assert (stalling.mean_score, stalling.gain, stalling.pass_rate) == (100, -100, 0.5)
    for figure in "mean_score_interval", "pass_rate_interval", "gain_interval":
        assert getattr(stalling, figure) == getattr(failing, figure)
    assert (stalling.failed, stalling.unscored, list(stalling.flaky_cases)) == (0, 2, [])


def test_an_agent_with_nothing_scored_has_no_mean_and_no_rank():
    report = suite_report("run", a="ZZZZ", b="FFFF")
    assert not report.summaries[0].HasField("mean_score")
    assert not report.summaries[0].HasField("pass_rate")
    assert [(s.agent, s.rank) for s in rank([report]).standings] == [("b", 1), ("a", 0)]


def test_zeros_enter_comparisons_gates_and_leaderboards():
    old, new = suite_report("old", a="P" * 20), suite_report("new", a="Z" * 10 + "P" * 10)
    found = compare(old, new, ("a", "a"))
    assert (found.score.finding, found.score.after, found.regressed) == (pb.FINDING_WORSE, 0.5, 10)
    assert outcome_name(gate.decide(old, new).outcome) == "FAILED"
    lasting = suite_report("new", a=["ZZZZ", *"P" * 19])
    assert outcome_name(gate.decide(old, lasting).outcome) == "FAILED"
    board = rank([suite_report("run", a="Z" * 10 + "P" * 10, b="P" * 20)])
    standings = [(s.agent, s.rank, s.mean_score, s.counted_as_zero) for s in board.standings]
    assert standings == [("b", 1, pytest.approx(1), 0), ("a", 2, pytest.approx(0.5), 10)]
    for told in board.notes, caveats(old, new), notes(new):
        assert "may have caused it: 10 trials. Why: it stalled (10)." in " ".join(told)


def test_reports_keep_zeros_apart_from_what_is_left_out():
    report = suite_report("run", a="PZZU")
    rows = dict(SuiteView().tables(report)[-1].rows)
    assert rows["UNSCORED"] == "3 (2 counted as 0)"
    assert rows["Passed"] == "1 (33.3%; 25% of all)"
    assert (
        "UNSCORED: 1 trial. That is not the agent's fault, and is left out of the means."
        in notes(report)
    )
    assert exports.as_csv(report).count(",true") == 2


def test_leaving_out_what_is_unscored_puts_nobody_first():
    report = challenge_report(untested=("PUU", 100), honest=("PPF", 100))
    assert [summary.mean_score for summary in report.summaries] == [200, pytest.approx(400 / 3)]
    assert (
        EvolvabilityView().headline(report).startswith("It is unclear who scores highest: untested")
    )
    found = compare(report, report, ("honest", "untested"))
    assert (found.score.finding, found.depends_on_unscored) == (pb.FINDING_CANNOT_TELL, True)
    standings = [(each.agent, each.rank) for each in rank([report]).standings]
    assert standings == [("honest", 1), ("untested", 1)]


def test_a_lead_that_holds_either_way_stands():
    report = challenge_report(good=("PPPU", 10), poor=("PFFF", 200))
    assert compare(report, report, ("poor", "good")).score.finding == pb.FINDING_BETTER
    assert [each.rank for each in rank([report]).standings] == [1, 2]
