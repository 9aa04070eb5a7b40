import random

import pytest

from proctor.errors import NotFound
from proctor.kinds import KINDS
from proctor.messages import outcome_name, percent
from proctor.reporter import documents, gate, ranking, tables, text
from proctor.reporter.chains import Chains
from proctor.reporter.comparison import caveats, compare
from proctor.stats.pairing import RECHECKS, earlier_ids
from proctor.v1 import comparison_pb2 as pb
from proctor.v1.run_pb2 import RUN_STATE_CANCELLED, BenchmarkSource
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, Trial
from tests.support.reports import rank, suite_report


def compared(before, after):
    return compare(suite_report("old", a=before), suite_report("new", a=after), ("a", "a"))


def test_the_three_verdicts():
    assert (
        compared("P" * 20, "F" * 8 + "P" * 12).conclusion
        == "a is worse than in run old: 60% against 100%."
    )
    assert compared("F" * 8 + "P" * 12, "P" * 20).score.finding == pb.FINDING_BETTER
    close = compared("F" + "P" * 19, "PFF" + "P" * 17)
    assert (close.score.finding, close.regressed, close.improved) == (pb.FINDING_CANNOT_TELL, 2, 1)
    assert f"about {close.more_trials} more trials each, on new cases" in close.conclusion
    assert [(flip.case_id, flip.regressed) for flip in close.flips] == [
        ("c2", True),
        ("c3", True),
        ("c1", False),
    ]
    assert (close.flips[0].before_answer, close.flips[0].after_answer) == (
        "answer of old",
        "answer of new",
    )


def test_unscored_is_no_zero_and_an_unknown_cost_is_no_difference():
    found = compared("P" * 20, "U" * 10 + "P" * 10)
    assert (found.shared_cases, found.score.difference, found.regressed) == (10, 0, 0)
    assert not found.cost.HasField("difference")
    assert "no case is scored for both" in compared("PU", "UP").conclusion


def test_a_slower_agent_is_worse_in_latency():
    old, new = suite_report("old", a="P" * 10), suite_report("new", a="P" * 10)
    for trial in new.trials:
        trial.latency_seconds += 0.5
    found = compare(old, new, ("a", "a"))
    assert (found.latency.difference, found.latency.finding) == (0.5, pb.FINDING_WORSE)


def test_cases_pair_by_their_question_and_changes_are_named():
    old, new = suite_report("old", a="PFP"), suite_report("new", "v2", a="FPFP")
    for trial in new.trials:  # a row was put in front
        trial.input = f"question {trial.case_number - 1}"
    new.run.spec.judge.provider, new.run.spec.judge.name = "openai", "j"
    found = compare(old, new, ("a", "a"))
    assert (found.shared_cases, list(found.flips)) == (3, [])
    assert list(caveats(old, new)) == [
        "Between the runs, the benchmark differs: version v1 against version v2.",
        "Between the runs, the judge differs: none against openai:j.",
        "Left out: 1 case that only run new has in this wording.",
    ]
    old.run.spec.benchmark.name, new.run.spec.benchmark.name = "desk", "cases"
    assert next(caveats(old, new)) == "The first run is of desk, and the second of cases."


def test_a_difference_that_rounds_to_zero_has_no_sign():
    shown = map(tables.signed("{:.3f}".format), (-0.0004, 0.0004, -0.002, 0.002))
    assert list(shown) == ["0.000", "0.000", "-0.002", "+0.002"]


@pytest.mark.parametrize(
    ("before", "after", "outcome"),
    [
        ("P", "P", "PASSED"),
        ("P", "FFFF", "FAILED"),
        ("P", "FFFP", "PASSED"),
        ("F", "F", "PASSED"),
        ("P", "U", "UNSCORED"),
        ("F", "U", "UNSCORED"),
        ("P", "FFU", "UNSCORED"),
        ("P", "F", "UNSCORED"),  # the budget ran out
        ("U", "F", "UNSCORED"),
        ("U", "P", "PASSED"),
    ],
)
def test_the_gate_on_one_case(before, after, outcome):
    old, new = suite_report("old", a=[before, *"PPPP"]), suite_report("new", a=[after, *"PPPP"])
    decided = gate.decide(old, new)
    assert (outcome_name(decided.outcome), bool(decided.reasons)) == (outcome, outcome != "PASSED")


def test_a_significant_drop_fails_the_gate_though_no_case_keeps_failing():
    new = suite_report("new", a=["FP"] * 8 + ["U"] + ["P"] * 11)
    decided = gate.decide(suite_report("old", a="P" * 20), new)
    assert (decided.outcome, "is worse" in decided.reasons[0]) == (OUTCOME_FAILED, True)


def test_an_unchanged_flaky_agent_seldom_trips_the_gate():
    rng, rounds = random.Random(7), 500

    def flaky():
        return "F" if rng.random() < 0.05 else "P"

    def with_rechecks(passed_before):
        word = flaky()
        while passed_before and word[-1] == "F" and len(word) <= RECHECKS:
            word += flaky()
        return word

    tripped = flipped = 0
    for _ in range(rounds):
        old = [flaky() for _ in range(20)]
        new = [with_rechecks(word == "P") for word in old]
        decided = gate.decide(suite_report("old", a=old), suite_report("new", a=new))
        tripped += decided.outcome != OUTCOME_PASSED
        flipped += bool(decided.comparisons[0].regressed)
    assert tripped / rounds < 0.01
    assert flipped / rounds > 0.5


def test_a_leaderboard_ties_what_it_cannot_separate():
    first = suite_report("r1", good="P" * 30, poor="F" * 20 + "P" * 10, lost="U" * 30)
    board = rank([suite_report("r2", near="F" + "P" * 29, good="P" * 30), first])
    assert [(each.rank, each.agent, each.trials) for each in board.standings] == [
        (1, "good", 60),
        (1, "near", 30),
        (3, "poor", 30),
        (0, "lost", 30),
    ]
    page = text.plain(documents.of_leaderboard(board, percent), 200)
    assert "good and near tie for first" in page
    assert "lost has no rank" in page


def test_an_edited_agent_is_not_pooled_with_its_former_self():
    old, new = suite_report("r1", a="F" * 9), suite_report("r2", a="P" * 9)
    new.run.spec.agents[0].system_prompt = "Be right."
    standings = rank([new, old]).standings
    assert [(each.agent, each.mean_score) for each in standings] == [
        ("a (as in run r2)", 1),
        ("a (as in run r1)", 0),
    ]


def test_each_benchmark_weighs_the_same():
    board = rank([suite_report("r1", "large", a="P" * 90), suite_report("r2", "small", a="F" * 10)])
    assert board.standings[0].mean_score == pytest.approx(0.5)


async def choose(runs, **wanted):
    return await ranking.choose_runs(runs, BenchmarkSource(name="b", **wanted), Chains(None, runs))


async def test_only_whole_runs_of_one_version_are_ranked_and_each_trial_once():
    runs = [
        suite_report(run_id, digest, source, a="P").run
        for run_id, digest, source in [
            ("cut", "v3", ""),
            ("again", "v2", "first"),
            ("retry", "v2", "first"),
            ("first", "v2", ""),
            ("other", "v2", ""),
            ("old", "v1", ""),
        ]
    ]
    runs[0].state = RUN_STATE_CANCELLED
    chosen, notes = await choose(runs)
    assert ([run.id for run in chosen], len(notes)) == (["again", "other"], 3)
    assert (await choose(runs, digest="v1"))[0] == runs[-1:]


def test_what_the_baseline_lacks_passes_no_gate_by_failing():
    old = suite_report("old", a="PPPPP")
    for agents, reason in [
        ({"a": "PPPPPPF"}, "a fails 1 case that had no verdict in the baseline: c7."),
        ({"a": "PPPPP", "b": "FFFFF"}, "b is not in the baseline."),
    ]:
        decided = gate.decide(old, suite_report("new", **agents))
        assert (outcome_name(decided.outcome), list(decided.reasons)) == ("UNSCORED", [reason])
    assert gate.decide(old, suite_report("new", a="PPPPPPP")).outcome == OUTCOME_PASSED


@pytest.mark.parametrize(("score", "outcome"), [(0.51, "UNSCORED"), (0.95, "PASSED")])
def test_a_single_task_that_falls_far_passes_no_gate(score, outcome):
    old, new = suite_report("old", a="P"), suite_report("new", a="P")
    old.run.kind = new.run.kind = "rubric"
    new.trials[0].score = score
    assert outcome_name(gate.decide(old, new).outcome) == outcome


def test_cases_with_one_input_pair_by_their_history_and_then_in_order():
    def trials(questions):
        return [
            Trial(case_id=f"c{n}", case_number=n, input=text[0], history_digest=text[1:])
            for n, text in enumerate(questions.split(), start=1)
        ]

    assert earlier_ids(KINDS["suite"], trials("d d a"), trials("x d d a")) == {
        "c2": "c1",
        "c3": "c2",
        "c4": "c3",
    }
    assert earlier_ids(KINDS["suite"], trials("y1 y2"), trials("y2 y1")) == {"c1": "c2", "c2": "c1"}


async def test_another_file_of_the_same_name_is_not_ranked():
    run = suite_report("r", a="P").run
    run.spec.benchmark.path = "/one/b.csv"
    assert (await choose([run], digest="v2", path="/one/b.csv"))[0]
    with pytest.raises(NotFound):
        await choose([run], digest="v2", path="/other/b.csv")
