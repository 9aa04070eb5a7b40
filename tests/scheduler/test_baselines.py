from collections import Counter

import pytest

from proctor.errors import BadInput, NotFound
from proctor.v1.scheduler_pb2 import RetryRunRequest
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSCORED
from proctor_supervisor import archive
from tests.support.provider import Say

MODEL = {"name": "a", "model": {"provider": "openai", "name": "gpt-5.4-mini"}}
CASES = [
    {"id": name, "input": name, "expect": "yes"} for name in ("fine", "broken", "flaky", "known")
]


async def test_only_what_passed_before_is_rechecked_and_no_recheck_is_in_a_mean(
    provider, with_models
):
    provider.otherwise = lambda request: Say("no" if request.prompt == "known" else "yes")
    before, _ = await with_models.run(await with_models.suite(CASES, [MODEL]))
    provider.requests.clear()

    def asked():
        return Counter(request.prompt for request in provider.requests)

    provider.otherwise = lambda r: Say(
        "yes" if r.prompt == "fine" or (r.prompt, asked()["flaky"]) == ("flaky", 2) else "no"
    )
    run, _ = await with_models.run(
        await with_models.suite(CASES, [MODEL], baseline={"run_id": "latest"})
    )
    report = await with_models.client.result(run.id)
    assert asked() == {"fine": 1, "broken": 4, "flaky": 2, "known": 1}
    assert (report.gate.baseline_run_id, report.gate.outcome) == (before.id, OUTCOME_FAILED)
    assert report.gate.reasons[0].endswith("rechecks too: broken.")
    (summary,) = report.summaries
    assert (summary.trials, summary.mean_score) == (4, 0.25)
    assert summary.recheck_cost_usd == pytest.approx(summary.cost_usd) == run.spent_usd / 2


async def test_a_case_that_mostly_withheld_its_cost_did_not_pass_before(provider, with_models):
    provider.otherwise = lambda _: Say("yes")
    before, _ = await with_models.run(await with_models.suite(CASES[:1], [MODEL], repeats=3))
    report = await with_models.client.result(before.id)
    for trial in report.trials[1:]:
        trial.outcome, trial.lacks_cost = OUTCOME_UNSCORED, True
        trial.ClearField("score")
    digest = await with_models.client.artifacts.put(report.SerializeToString())
    provider.otherwise = lambda _: Say("no")
    spec = await with_models.suite(CASES[:1], [MODEL], baseline={"report_digest": digest})
    run, (trial,) = await with_models.run(spec)
    assert not trial.rechecks
    assert "passed before" not in str((await with_models.client.result(run.id)).gate.reasons)


async def test_repeats_name_flaky_cases(provider, with_models):
    provider.replies += [Say("no")]
    provider.otherwise = lambda _: Say("yes")
    run, _ = await with_models.run(
        await with_models.suite(CASES, [MODEL], repeats=3, concurrency=1)
    )
    report = await with_models.client.result(run.id)
    assert "Flaky for a: fine (2 of 3 passed)." in report.notes


async def test_a_baseline_that_could_gate_nothing_is_refused_before_any_work(provider, with_models):
    await with_models.run(await with_models.suite(CASES, [MODEL, {**MODEL, "name": "b"}]))
    provider.requests.clear()
    for cases, agent, run_id, error, cause in [
        (CASES, "c", "latest", BadInput, "agents are a, b"),
        ([{"input": "new", "expect": "x"}], "a", "latest", BadInput, "none of this run's cases"),
        (CASES, "a", "ffffff", NotFound, "no run"),
    ]:
        spec = await with_models.suite(
            cases, [{**MODEL, "name": agent}], baseline={"run_id": run_id}
        )
        with pytest.raises(error, match=cause):
            await with_models.client.create_run(spec)
    assert provider.requests == []


async def test_a_run_is_a_baseline_even_if_it_is_too_large_to_upload(
    provider, with_models, monkeypatch
):
    provider.otherwise = lambda _: Say("yes " * 10_000)
    before, _ = await with_models.run(await with_models.suite(CASES, [MODEL]))
    for limit in ("MAX_BYTES", "MAX_ARCHIVE_BYTES_IN_MEMORY"):
        monkeypatch.setattr(archive, limit, 100_000)
    spec = await with_models.suite(CASES, [MODEL], baseline={"run_id": before.id})
    run, _ = await with_models.run(spec)
    again = await with_models.client.retry_run(RetryRunRequest(run_id=run.id))
    [event async for event in with_models.client.watch(again.id)]
    for each in (run, again):
        assert (await with_models.client.result(each.id)).gate.outcome == OUTCOME_PASSED
