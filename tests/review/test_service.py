"""PutReviews and ListReviews, on both databases."""

import pytest

from proctor.errors import BadInput
from proctor.scheduler.storage import trial_index
from proctor.v1.review_pb2 import ListReviewsRequest
from proctor.v1.review_pb2_grpc import ReviewServiceStub
from proctor.v1.rubric_pb2 import Sheet
from proctor.v1.scheduler_pb2 import RescoreRunRequest
from proctor.v1.trial_pb2 import Trial
from tests.review.helpers import (
    FIRST,
    SECOND,
    THIRD,
    agreement,
    case,
    counts,
    listed,
    review,
    run_of,
)
from tests.support.suites import FAILED, PASSED, UNSCORED, replying


async def rescored(services, run_id, cases=None):
    source = (await services.suite(cases, [])).benchmark if cases else None
    request = RescoreRunRequest(run_id=run_id, benchmark=source)
    run, _ = await services.finish(await services.client.rescore_run(request))
    return run.id


@pytest.fixture(scope="module")
async def grid(stored):
    """Two cases, two agents and two repeats. No test leaves a review on it."""
    return await run_of(stored, [case("alpha"), case("beta", False)], ["a", "b"], repeats=2)


async def test_a_review_replaces_or_removes_only_its_own_authors(stored):
    run, put = await run_of(stored, [case("a"), case("b")]), stored.client.put_reviews
    done = await put(run, [review("a"), review("a"), review("b"), review("a", author=SECOND)])
    assert (done.run_id, done.stored, done.replaced) == (run, 3, 0)
    done = await put(run, [review("a", FAILED, note=" Wrong\0 "), review(trial=2, verdict=FAILED)])
    assert (done.stored, done.replaced) == (2, 2)
    done = await put(run, [review("b", None), review("b", None, THIRD)])
    assert (done.stored, done.replaced) == (0, 1)
    (mine, theirs) = sorted(await listed(stored, run, "author", "trial", "verdict", "note"))
    assert (mine[:3], mine[3][:5], theirs) == ((FIRST, 1, FAILED), "Wrong", (SECOND, 1, PASSED, ""))


async def test_reviews_are_paged_in_the_order_of_their_trials(stored):
    run = await run_of(stored, [case(name) for name in "abc"])
    given = [review(name, author=author) for name in "cab" for author in (FIRST, SECOND)]
    await stored.client.put_reviews(run, given)
    stub, request = ReviewServiceStub(stored.channel), ListReviewsRequest(run_id=run, page_size=3)
    first = await stub.ListReviews(request)
    request.page_token = first.next_page_token
    last = await stub.ListReviews(request)
    assert [[each.case_id for each in page.reviews] for page in (first, last)] == [
        ["a", "a", "b"],
        ["b", "c", "c"],
    ]
    assert {first.reviews[2].author, last.reviews[0].author} == {FIRST, SECOND}
    assert last.next_page_token == ""
    assert await listed(stored, run, "case_id", trial=2) == [("b",), ("b",)]


async def test_an_agent_and_a_repeat_pick_one_trial(stored, grid):
    which = {"case_id": "beta", "agent": "a", "repeat": 2}
    await stored.client.put_reviews(grid, [review(**which)])
    found = await listed(stored, grid, "trial", "case_id", "agent", "repeat")
    await stored.client.put_reviews(grid, [review(**which, verdict=None)])
    assert found == [(7, "beta", "a", 2)]


@pytest.mark.parametrize(
    ("bad", "field", "message"),
    [
        (review(), ".trial", "give the review's trial or case_id"),
        (review("alpah"), ".case_id", "no finished trial of 'alpah'; did you mean 'alpha'"),
        (review("alpha"), ".agent", "give the agent: a, b"),
        (review("alpha", agent="c"), ".agent", "has no agent 'c', only a, b"),
        (review("alpha", agent="a"), ".repeat", "give the repeat: 1, 2"),
        (review("alpha", agent="a", repeat=3), ".repeat", "has no repeat '3', only 1, 2"),
        (review(trial=9), ".trial", "no finished trial 9"),
        (review("beta", trial=2), ".case_id", "trial 2 is of 'alpha', not of 'beta'"),
        (review(trial=2, agent="a"), ".agent", "has no agent 'a', only b"),
        (review(trial=2, verdict=UNSCORED), ".verdict", "PASSED or FAILED"),
        (review(trial=2, author=" "), ".author", "name the review's author"),
        (review(trial=2, author="x" * 101), ".author", "at most 100 characters"),
        (review(trial=2, note="x" * 4001), ".note", "at most 4,000 characters"),
        (review(trial=2, criterion="contains alpha"), ".criterion", 'mean \'contains "alpha"'),
        (review(trial=1, verdict=FAILED), "", "two different reviews by first-reviewer"),
    ],
)
async def test_one_bad_review_is_named_and_none_is_stored(stored, grid, bad, field, message):
    with pytest.raises(BadInput, match=message) as refusal:
        await stored.client.put_reviews(grid, [review(trial=1), bad])
    assert refusal.value.field == f"reviews[1]{field}"
    assert await listed(stored, grid) == []


async def test_an_empty_request_and_a_sheet_for_a_suite_are_refused(stored, grid):
    with pytest.raises(BadInput, match="no reviews to store"):
        await stored.client.put_reviews(grid)
    with pytest.raises(BadInput, match="has no scoring sheet"):
        await stored.client.put_reviews(grid, sheet=Sheet(evaluator=FIRST))


async def test_the_majority_decides_and_a_tie_or_a_note_is_left_out(stored):
    run = await run_of(stored, [case("most"), case("tie"), case("note"), case("fine", False)])
    await stored.client.put_reviews(
        run,
        [
            *(review("most", FAILED), review("most", FAILED, SECOND), review("most", author=THIRD)),
            *(review("tie"), review("tie", FAILED, SECOND)),
            *(review("note", None, note="Odd"), review("fine", FAILED)),
        ],
    )
    found = await agreement(stored, run)
    assert (counts(found), found.contested, found.unscored) == ((2, 1, 1, 0), 1, 0)
    assert [(each.case_id, len(each.reviews)) for each in found.disagreements] == [("most", 3)]
    assert found.notes == ["Left out: 1 that as many people passed as failed."]


@pytest.mark.parametrize("has_latency", [True, False])
async def test_twin_cases_keep_their_own_reviews(stored, monkeypatch, has_latency):
    def without_latency(trial, row_of=trial_index.row_of):
        """As when Proctor was paused. Nothing but their ids then tells the twins apart."""
        copy = Trial.FromString(trial.SerializeToString())
        copy.ClearField("latency_seconds")
        return row_of(copy)

    if not has_latency:
        monkeypatch.setattr(trial_index, "row_of", without_latency)
    twins = [replying("same", {"contains": word}, id=word) for word in ("same", "other", "third")]
    run = await run_of(stored, twins)
    await stored.client.put_reviews(run, [review(trial=1)])
    await stored.client.put_reviews(run, [review("other", FAILED)])
    for each in run, await rescored(stored, run, [case("new"), *twins]):
        found = await listed(stored, each, "case_id", "verdict")
        assert found == [("same", PASSED), ("other", FAILED)]


async def test_a_review_follows_its_answer_when_cases_without_ids_move(stored):
    cases = [replying(word, {"contains": "a"}) for word in ("new", "a", "b")]
    run = await run_of(stored, cases[1:])
    await stored.client.put_reviews(run, [review("case-1", note="on a")])
    moved = await rescored(stored, run, cases)
    await stored.client.put_reviews(moved, [review("case-3", note="on b")])
    fields = "trial", "case_id", "note"
    assert await listed(stored, run, *fields) == [(1, "case-1", "on a"), (2, "case-2", "on b")]
    assert await listed(stored, moved, *fields) == [(2, "case-2", "on a"), (3, "case-3", "on b")]
    assert (await stored.client.put_reviews(moved, [review("case-2", FAILED)])).replaced == 1


async def test_reviews_change_neither_the_run_nor_its_report_nor_another_run(stored):
    run, other = [await run_of(stored, [case("a"), case("b", False)]) for _ in range(2)]

    async def everything():
        report = await stored.client.report(run, "html")
        return report, await stored.finish(await stored.client.get_run(run))

    before = await everything()
    await stored.client.put_reviews(run, [review("a", FAILED, note="No"), review("b")])
    assert await everything() == before
    assert (len(await listed(stored, run)), await listed(stored, other)) == (2, [])


async def test_reviews_last_until_the_last_run_of_their_work_is_deleted(stored):
    first = await run_of(stored, [case("a")])
    await stored.client.put_reviews(first, [review("a", note="Kept")])
    second = await rescored(stored, first)
    await stored.client.delete_run(first)
    third = await rescored(stored, second)
    await stored.client.delete_run(second)
    assert await listed(stored, third, "note") == [("Kept",)]
    assert (await agreement(stored, third)).related == []
    assert stored.origins_of_reviews().count(first) == 1
    await stored.client.delete_run(third)
    assert first not in stored.origins_of_reviews()
