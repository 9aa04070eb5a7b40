"""A wait for money fails no honest script, and spares no script a failure."""

import pytest

from proctor.errors import Forbidden
from proctor.models.account import Account
from proctor.scheduler.spending import accounts
from proctor.v1.trial_pb2 import OUTCOME_PASSED, OUTCOME_UNSCORED
from tests.support.provider import ASK, Say

CLIENT = r"""
exec python3 -SE - <<'END'
import http.client, json, os, time
def send(timeout=None, **more):
    host = os.environ["OPENAI_BASE_URL"].split("/")[2]
    link = http.client.HTTPConnection(host, timeout=timeout)
    body = {"model": "gpt-5.4-mini", "messages": [{"role": "user", "content": "hi"}], **more}
    key = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    link.request("POST", "/v1/chat/completions", json.dumps(body), key)
    return link
def ask(timeout):
    link = send(timeout)
    try:
        return json.load(link.getresponse())["choices"][0]["message"]["content"]
    finally:
        link.close()
%s
END
"""
CASES = [{"input": "hi", "expect": "hello"}]
IMPATIENT = {
    "crashes": "print(ask(1.5))",
    "apologises": "try: print(ask(1.5))\nexcept OSError: print('sorry')",
    "asks again": "try: print(ask(1.5))\nexcept OSError: print(ask(60))",
}


@pytest.fixture
def first_call_waits(monkeypatch):
    """There is no room in the budget until a second call asks for some."""
    calls, reserve, covers = [], Account.reserve, accounts._Balance.covers
    monkeypatch.setattr(Account, "reserve", lambda *given: (calls.append(1), reserve(*given))[1])
    monkeypatch.setattr(accounts._Balance, "covers", lambda *given: calls[1:] and covers(*given))


@pytest.mark.usefixtures("first_call_waits")
@pytest.mark.parametrize("script", IMPATIENT.values(), ids=IMPATIENT)
async def test_a_script_whose_own_time_limit_ends_a_wait_is_not_failed(
    provider, with_models, script
):
    provider.otherwise = lambda _: Say()
    agent = await with_models.script("impatient", CLIENT % f"time.sleep(3)\n{script}")
    (trial,) = await with_models.trials(await with_models.suite(CASES, [agent], budget_usd=1))
    assert (trial.outcome, len(provider.requests)) == (OUTCOME_PASSED, 1)


async def test_a_script_that_stages_a_wait_gains_nothing(provider, with_models, monkeypatch):
    monkeypatch.setattr("proctor.scheduler.dispatch.calls.TRIES", 1)
    provider.otherwise = lambda _: Say(delay=30)
    dodge = """
slow = send(stream=True)
time.sleep(0.5)
huge = send(stream=True, max_completion_tokens=10**9)
time.sleep(2)
print("wrong")"""
    agent = await with_models.script("dodges", CLIENT % dodge)
    (trial,) = await with_models.trials(await with_models.suite(CASES, [agent], budget_usd=1))
    assert (trial.outcome, trial.counts_as_zero) == (OUTCOME_UNSCORED, True)


async def test_a_fault_of_the_account_is_not_the_scripts(with_models, monkeypatch):
    def refuse(*_):
        raise Forbidden("no entry")

    monkeypatch.setattr("proctor.scheduler.dispatch.calls.TRIES", 1)
    monkeypatch.setattr(accounts.AccountService, "_draw", refuse)
    agent = await with_models.script("asks", f"{ASK}ask hi")
    (trial,) = await with_models.trials(await with_models.suite(CASES, [agent], budget_usd=1))
    assert (trial.outcome, trial.counts_as_zero) == (OUTCOME_UNSCORED, False)
    assert trial.reason.endswith("the run's account cannot be used: no entry")


async def test_a_folder_that_a_budget_stop_left_too_large_is_no_failure(provider, with_models):
    provider.otherwise = lambda _: Say(usage={"prompt_tokens": 0, "completion_tokens": 30_000})
    script = f"{ASK}truncate -s 3G scratch; ask hi; ask hi; sleep 60; rm scratch"
    agents = [await with_models.script("tidies", script)]
    _, trials = await with_models.run(await with_models.spec(agents, agents, budget_usd=0.1))
    assert (trials[0].outcome, trials[0].counts_as_zero) == (OUTCOME_UNSCORED, False)
    assert "it was stopped: the run's budget is spent" in trials[0].reason
