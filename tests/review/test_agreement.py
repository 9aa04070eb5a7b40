"""The figures of agreement, for every kind of benchmark."""

import pytest
from scipy.stats import binomtest

from proctor.stats.kappa import cohens_kappa
from proctor.v1.scheduler_pb2 import RescoreRunRequest, RetryRunRequest
from tests.review.helpers import agreement, case, counts, listed, review, run_of
from tests.support import tasks
from tests.support.folders import BUILDS, EXTENDS
from tests.support.provider import CALL, MINI, Refuse, Say, verdict
from tests.support.suites import FAILED, PASSED, UNSCORED, replying

OUTCOMES = {True: PASSED, False: FAILED}


def table(both, only_first, only_second, neither):
    return (
        [(True, True)] * both
        + [(True, False)] * only_first
        + [(False, True)] * only_second
        + [(False, False)] * neither
    )


def wilson(successes, size):
    return pytest.approx(tuple(binomtest(successes, size).proportion_ci(method="wilson")))


def parts(found):
    return {each.criterion: counts(each) for each in found.parts}


@pytest.mark.parametrize(
    ("cells", "kappa"),
    [
        ((45, 15, 25, 15), (0.6 - 0.54) / (1 - 0.54)),
        ((25, 35, 5, 35), (0.6 - 0.46) / (1 - 0.46)),
        ((3, 0, 0, 1), 1),
        ((0, 2, 2, 0), -1),
        ((9, 1, 0, 0), 0),
        ((5, 0, 0, 0), None),
        ((0, 0, 0, 5), None),
        ((0, 0, 0, 0), None),
    ],
)
def test_kappa_is_the_share_of_agreement_beyond_chance(cells, kappa):
    assert cohens_kappa(table(*cells)) == pytest.approx(kappa)


async def test_the_figures_are_those_of_the_table_of_verdicts(services):
    pairs = table(20, 5, 10, 15)[::-1]
    cases = [case(f"c{n}", ours) for n, (ours, _) in enumerate(pairs)]
    run = await run_of(services, [*cases, case("unreviewed")])
    given = [review(f"c{n}", OUTCOMES[theirs]) for n, (_, theirs) in enumerate(pairs)]
    await services.client.put_reviews(run, given)
    found = await agreement(services, run)
    # Chance gives 0.5 * 0.6 + 0.5 * 0.4, so kappa is (0.7 - 0.5) / (1 - 0.5).
    assert (counts(found), found.rate, found.kappa) == ((50, 35, 5, 10), 0.7, 0.4)
    assert (found.rate_interval.low, found.rate_interval.high) == wilson(35, 50)
    assert [each.outcome for each in found.disagreements] == [PASSED] * 5 + [FAILED] * 10
    assert (found.notes, found.parts, found.related) == ([], [], [])


async def test_repeats_do_not_narrow_the_interval_and_a_one_sided_sample_is_flagged(services):
    run = await run_of(services, [case(name) for name in "abcd"], repeats=3)
    given = [review(c, OUTCOMES[c != "d"], repeat=n) for c in "abcd" for n in (1, 2, 3)]
    await services.client.put_reviews(run, given)
    found = await agreement(services, run)
    assert counts(found) == (12, 9, 3, 0)
    assert (found.rate_interval.low, found.rate_interval.high) == wilson(3, 4)
    assert found.notes == ["People reviewed only what the run passed, so false fails cannot show."]


async def test_a_suites_criteria_are_its_expectations(services):
    checks = {"contains": "a", "name": "fits"}, {"contains": "z", "name": "fits"}
    run = await run_of(services, [replying("a", *checks, id="a")])
    given = [review("a", criterion=name) for name in ("fits", "fits (2)")]
    await services.client.put_reviews(run, [*given, review("a", FAILED)])
    found = await agreement(services, run)
    assert counts(found) == (3, 2, 0, 1)
    assert parts(found) == {"": (1, 1, 0, 0), "fits": (1, 1, 0, 0), "fits (2)": (1, 0, 0, 1)}


async def test_a_challenges_criteria_are_its_tests_and_attempts(services):
    builder = await services.script("builder", BUILDS)
    extenders = [await services.script(*each) for each in (("good", EXTENDS), ("idle", "true"))]
    run, _ = await services.run(await services.spec([builder], extenders))
    names = "greets", "attempt-1", "attempt-2", "attempt-2: greets", "attempt-2: bids farewell"
    await services.client.put_reviews(run.id, [review("greeter", criterion=n) for n in names])
    found = await agreement(services, run.id)
    assert counts(found) == (5, 3, 0, 2)
    assert {each.criterion for each in found.disagreements} == {names[2], names[4]}


async def test_a_tasks_criteria_are_its_steps(services):
    files = tasks.with_steps(
        '[[steps]]\nname = "one"\n[[steps]]\nname = "two"\n',
        one=(tasks.rewarding(), ""),
        two=(tasks.rewarding("false"), ""),
    )
    run, _ = await services.run(await tasks.spec_for(services, files, [tasks.SOLVES]))
    given = [review(trial=1, criterion=name) for name in ("", "one", "two")]
    await services.client.put_reviews(run.id, given)
    found = await agreement(services, run.id)
    assert parts(found) == {"": (1, 0, 0, 1), "one": (1, 1, 0, 0), "two": (1, 0, 0, 1)}
    assert "the verifier gave reward 0" in {each.reason for each in found.disagreements}


async def test_judges_are_compared_on_the_same_labels_by_agreement_and_cost(with_models, provider):
    def judge(request):
        is_strict = request.body["model"] != MINI["name"]
        return verdict("no" if is_strict and "wrong-" in request.prompt else "yes")

    provider.otherwise, client = judge, with_models.client
    names = "right-1", "right-2", "wrong-1", "wrong-2"
    cases = [replying(name, {"judge": "Is good"}, id=name) for name in names]
    lenient = await run_of(with_models, cases, judge=MINI)
    await client.put_reviews(lenient, [review("right-1"), review("wrong-1", FAILED)])
    request = RescoreRunRequest(run_id=lenient, judge={"provider": "openai", "name": "gpt-5.5"})
    strict = (await with_models.finish(await client.rescore_run(request)))[0].id
    await client.put_reviews(strict, [review("right-2"), review("wrong-2", FAILED)])

    expected = {
        lenient: ("openai:gpt-5.4-mini", (4, 2, 2, 0), 0, pytest.approx(4 * CALL)),
        strict: ("openai:gpt-5.5", (4, 4, 0, 0), 1, pytest.approx(4 * (5000 + 3000) / 1e6)),
    }
    for run in expected:
        found = await agreement(with_models, run)
        assert expected == {
            each.run_id: (each.judge, counts(each), each.kappa, each.judge_spend.cost_usd)
            for each in (found, *found.related)
        }
        assert not any("different items" in note for note in found.notes)
    text = " ".join((await client.agreement(strict, "text", 80)).rendered.split())
    assert f"{lenient} 2 of 4 15% to 85% 2 0 0" in text
    assert f"{lenient} openai:gpt-5.4-mini 50% 0.00 $0.0048" in text


async def test_runs_with_verdicts_on_different_items_are_not_called_alike(services):
    kept, dropped = case("kept"), case("dropped")
    first = await run_of(services, [kept, dropped, case("other")])
    await services.client.put_reviews(first, [review("dropped"), review("other")])
    runs = []
    for cases in [kept, dropped], [kept, case("other")]:
        source = (await services.suite(cases, [])).benchmark
        request = RescoreRunRequest(run_id=first, benchmark=source)
        runs.append((await services.finish(await services.client.rescore_run(request)))[0].id)
    await services.client.delete_run(first)
    found = await agreement(services, runs[0])
    assert [each.labelled for each in (found, *found.related)] == [1, 1]
    assert any("different items" in note for note in found.notes)


async def test_a_label_does_not_apply_to_the_new_answer_of_a_retry(with_models, provider):
    provider.otherwise = lambda asked: Refuse(400) if "lost" in str(asked.prompt) else Say("Fine")
    cases = [{"id": n, "input": n, "expect": [{"contains": "Fine"}]} for n in ("kept", "lost")]
    spec = await with_models.suite(cases, [{"name": "model", "model": MINI}])
    run, trials = await with_models.run(spec)
    assert [each.outcome for each in trials] == [PASSED, UNSCORED]
    await with_models.client.put_reviews(run.id, [review("kept"), review("lost", FAILED)])
    found = await agreement(with_models, run.id)
    assert (counts(found), found.unscored, found.HasField("kappa")) == ((1, 1, 0, 0), 1, False)

    provider.otherwise = lambda _: Say("Fine")
    again = await with_models.client.retry_run(RetryRunRequest(run_id=run.id))
    assert [each.outcome for each in (await with_models.finish(again))[1]] == [PASSED, PASSED]
    assert await listed(with_models, again.id, "case_id") == [("kept",)]


async def test_exact_checks_do_not_make_a_judge_look_good(with_models, provider):
    provider.otherwise = lambda request: verdict("yes")
    cases = [replying("bad", {"judge": "Is good", "name": "good"}, id="bad"), *map(case, "abc")]
    run = await run_of(with_models, cases, judge=MINI)
    await with_models.client.put_reviews(run, [review("bad", FAILED), *map(review, "abc")])
    await with_models.finish(await with_models.client.rescore_run(RescoreRunRequest(run_id=run)))
    found = await with_models.client.agreement(run, "text")
    assert (counts(found.agreement), counts(found.agreement.judged)) == ((4, 3, 1, 0), (1, 0, 1, 0))
    assert f"{run} openai:gpt-5.4-mini 0%" in " ".join(found.rendered.split())


async def test_a_label_does_not_count_once_its_criterion_states_something_else(services):
    def cases(wanted):
        return [replying("beta", {"contains": wanted, "name": "right"}, id="one")]

    run = await run_of(services, cases("beta"))
    await services.client.put_reviews(run, [review("one", criterion="right")])
    edited = (await services.suite(cases("gamma"), [])).benchmark
    again = await services.client.rescore_run(RescoreRunRequest(run_id=run, benchmark=edited))
    await services.finish(again)
    assert counts(await agreement(services, run)) == (1, 1, 0, 0)
    found = await agreement(services, again.id)
    assert (found.labelled, found.notes[0][:20]) == (0, "Left out: 1 review o")
