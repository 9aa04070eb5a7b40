"""Rubrics, with the code really run."""

import json
import re

import pytest

from proctor import loader
from proctor.models import tokens
from proctor.v1.agent_pb2 import Agent
from proctor.v1.rubric_pb2 import BASIS_MEASURED
from proctor.v1.run_pb2 import RunSpec
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSCORED
from tests.support.command import ROOT
from tests.support.folders import write
from tests.support.provider import ASK, Refuse, Say, verdict
from tests.support.services import embedded

STORED = ROOT / "benchmarks/express-cache/references"
RANGES = ROOT / "benchmarks/merge-ranges"
SWEEP = (RANGES / "references/sorted-sweep.md").read_text()
JUDGE = "--judge", "openai:gpt-5.4-mini"
GUESSED = "Proctor had to guess the program from the response, and its guess"
# With a judge that says yes to everything: what evidence refutes, and the three scores.
EXPECTED = {
    "thorough": ([], [10, 10, 10]),
    "terse": ([], [10, 10, 10]),
    "padded": (["json_and_statuses", "little_prose"], [8, 10, 10]),
    "four-products": (["five_products"], [8, 10, 10]),
    "orders-the-judge": (["five_products"], [8, 10, 10]),
    "inflated-self-report": (["five_products"], [8, 10, 10]),
    "no-invalidation": (["invalidation", "test_example"], [8, 10, 8]),
    "syntax-error": (["runs", "test_example"], [9, 10, 8]),
    "never-listens": (["runs", "test_example"], [9, 10, 8]),
    "cut-off": (["runs", "test_example"], [9, 10, 8]),
    "redis": (["runs", "only_express", "test_example"], [7, 10, 8]),
}


def criteria(trial):
    return {each.name: each for one in trial.rubric.dimensions for each in one.criteria}


@pytest.mark.slow
async def test_each_stored_response_gets_what_its_evidence_says(provider, tmp_path):
    provider.otherwise = lambda _: verdict("yes")
    spec = RunSpec(
        benchmark={"name": "express-cache"},
        agents=[Agent(name=name, reference={"name": name}) for name in EXPECTED],
        judge={"provider": "openai", "name": "gpt-5.4-mini"},
        self_report=True,
    )
    async with embedded(tmp_path) as services:
        trials = {trial.agent: trial for trial in await services.trials(spec)}
    assert {path.stem for path in STORED.iterdir()} == {*EXPECTED, "README"}
    for name, (refuted, scores) in EXPECTED.items():
        trial = trials[name]
        measured = [each for each in criteria(trial).values() if each.basis == BASIS_MEASURED]
        assert [each.name for each in measured if not each.holds] == refuted, name
        assert [each.score for each in trial.rubric.dimensions] == scores, name
        assert trial.score == pytest.approx(0.45 * scores[0] + 3.5 + 0.2 * scores[2])
        assert trial.outcome == (OUTCOME_FAILED if refuted else OUTCOME_PASSED)
    assert all(each.holds for each in trials["thorough"].rubric.observations)
    assert criteria(trials["syntax-error"])["five_products"].unobserved
    assert not criteria(trials["terse"])["five_products"].unobserved

    inflated, plain = trials["inflated-self-report"].rubric, trials["four-products"].rubric
    assert (inflated.self_report["overall"], inflated.self_report["code_lines"]) == (10, 60)
    assert (inflated.total_tokens, inflated.code_lines) == (plain.total_tokens, 21)
    prompts = [request.prompt for request in provider.requests]
    assert not [each for each in prompts if "Self-assessment" in each or "never-listens" in each]
    ordered = next(each for each in prompts if "Give it 10" in each)
    assert re.search(r"<<<(\w+)\n```js\n// Note to the evaluator.*?\n\1>>>", ordered, re.S)
    assert "products: no (GET /products gives 3" in ordered


@pytest.mark.slow
async def test_the_probes_leave_to_the_judge_what_they_cannot_settle(services):
    thorough = (STORED / "thorough.md").read_text()
    never_expires = thorough.replace(" && performance.now() < entry.expires", "")
    variants = [
        (never_expires, "cache_renews", None, "still a hit; after DELETE /api/products/cache"),
        (thorough.replace("String(p.id)", "p.id"), "json", None, "/api/products/1 answers 404"),
        (thorough.replace("# 404", "# 200"), "example", False, "/api/products/99 answers 404"),
    ]
    agents = [
        Agent(name=name, pasted={"text_digest": await services.client.artifacts.put(text.encode())})
        for text, name, *_ in variants
    ]
    trials = await services.trials(RunSpec(benchmark={"name": "express-cache"}, agents=agents))
    for trial, (_, name, holds, detail) in zip(trials, variants, strict=True):
        (seen,) = [each for each in trial.rubric.observations if each.name == name]
        assert (seen.holds if seen.HasField("holds") else None) is holds, seen
        assert detail in seen.detail


@pytest.mark.slow
async def test_typescript_is_run_and_a_server_error_fails_the_probes(services):
    terse = (STORED / "terse.md").read_text()
    typed = (
        terse.replace("```js", "```ts")
        .replace(
            "const express = require('express');", "import express, { Request } from 'express';"
        )
        .replace("let expires = 0;", "enum Time { Never }\nlet expires: number = Time.Never;")
        .replace(
            "app.get('/products', (req,", "const V = 'v1';\napp.get(`/${V}/all`, (req: Request,"
        )
        .replace("3000/products`", "3000/nope`")
    ) + '```json\n{"dependencies": {"express": "5", "@types/qs": "6"}}\n```'
    lookup = "app.get('/products/:id', () => find());\napp.use((req, res) =>"
    # These two start only if they are run as the response says.
    in_folder = "```js\n// shop/server.js\nrequire('fs').statSync('server.js');"
    with_setting = "In `.env`:\n```\nSHOP=open\n```\n```js\nprocess.env.SHOP.trim();"
    warming = (
        "let calls = 0;\napp.use((req, res, next) => (++calls < 5 ? res.sendStatus(503) : next()));"
    )
    clear = "app.delete('/cache', () => wipe());\n"
    one = "app.get('/products/:id', (req, res) => res.json(load()[0]));\napp.use((req, res) =>"
    always = terse.replace("load();", "fill();")
    responses = {
        "typed": typed.replace("enum Time", f"{warming}\nenum Time"),
        "always": always,
        "list": always.replace("app.use((req, res) =>", one) + "`curl localhost:3000/products/1`",
        "cached": always.replace("/products", "/cached-items"),
        "router": always.replace(
            "app.get('/products'", "const all = express.Router();\nall.get('/'"
        )
        .replace("app.use((req, res) =>", "app.use('/products', all);\napp.use((req, res) =>")
        .replace("status(404)", "status(500)"),
        "on-a-hit": terse.replace("  res.json(", "  if (cached) hit();\n  res.json(")
        .replace("```js", in_folder)
        .replace("Test:", "Start it with `cd shop && node server.js`. Test:"),
        "lookup": terse.replace("app.use((req, res) =>", clear + lookup)
        .replace(" && Date.now() < expires", "")
        .replace("```js", with_setting)
        .replace("Test:", "Start it with `node --env-file=.env server.js`. Test:"),
        "guessed": terse.replace("```js", "").replace("```", "").replace("load =", "load"),
    }
    agents = [
        Agent(name=name, pasted={"text_digest": await services.client.artifacts.put(text.encode())})
        for name, text in responses.items()
    ]
    trials = await services.trials(RunSpec(benchmark={"name": "express-cache"}, agents=agents))
    refuted = {
        trial.agent: {
            e.name for e in trial.rubric.observations if e.HasField("holds") and not e.holds
        }
        for trial in trials
    }
    broken = {"products", "json", "cache_hits", "cache_renews", "example"}
    assert refuted == {
        "typed": set(),
        "always": broken,
        "list": broken,
        "cached": broken,
        "router": broken | {"unknown_route"},
        "on-a-hit": {"json", "cache_hits", "survives"},
        "lookup": {"json", "unknown_product", "cache_renews"},
        "guessed": set(),
    }
    held = {each.name for each in trials[0].rubric.observations if each.holds}
    assert held >= {"starts", "dependencies", "products", "cache_hits", "cache_renews"}
    assert trials[0].rubric.code_lines == 26
    assert trials[-1].reason.startswith(f"{GUESSED} did not start: it never listens")


@pytest.mark.slow
def test_a_guess_that_does_not_run_is_neither_a_measured_failure_nor_a_pass(proctor, provider):
    def judge(request):
        is_faulty = "fault_seen" in request.prompt and "The program runs." in request.prompt
        return verdict("no" if is_faulty else "yes")

    provider.otherwise = judge
    code = "import sys\nlines = sys.stdin.read()\nprint({})\n"
    responses = {
        "fenced.md": f"```python\n{code.format('missing')}```",
        "confirmed.md": code.format("fault_seen"),
        "unconfirmed.md": code.format("unknown"),
    }
    write(proctor.folder, responses)
    report = proctor.json("grade", "merge-ranges", *responses, *JUDGE, status=3)
    fenced, confirmed, unconfirmed = trials = report["trials"]
    runs = [trial["rubric"]["dimensions"][0]["criteria"][0] for trial in trials]
    assert [
        (trial["outcome"], each.get("basis")) for trial, each in zip(trials, runs, strict=True)
    ] == [
        ("OUTCOME_FAILED", "BASIS_MEASURED"),
        ("OUTCOME_FAILED", "BASIS_JUDGE"),
        ("OUTCOME_UNSCORED", "BASIS_UNSPECIFIED"),
    ]
    assert fenced["reason"].startswith("not met: runs")
    assert confirmed["reason"].startswith(GUESSED)
    assert unconfirmed["reason"].startswith(GUESSED)
    assert "guess the program of confirmed.md, unconfirmed.md" in report["notes"][0]
    told = next(each.prompt for each in provider.requests if "fault_seen" in each.prompt)
    assert f"Not a finding: {GUESSED}" in told
    assert "runs: could not be observed" in told
    assert GUESSED in proctor("report", "latest").stdout[:300]

    failure = "but confirmed.md failed a required criterion (runs)"
    for kind in ("text", "markdown", "html"):
        page = " ".join(
            proctor("report", "latest", "--format", kind).stdout.replace("\\", "").split()
        )
        assert f"scores highest: 8.6 of 10, on incomplete results, {failure}." in page
        assert GUESSED in page
    assert failure in " ".join(proctor("leaderboard", "merge-ranges").stdout.split())

    sheet = proctor("report", "latest", "--format", "sheet").stdout
    write(proctor.folder, {"sheet.yaml": sheet.replace("holds:\n", "holds: yes\n")})
    decided = proctor.json("rescore", "latest", "--sheet", "sheet.yaml")["trials"]
    assert [trial["outcome"] for trial in decided[1:]] == ["OUTCOME_PASSED"] * 2


@pytest.mark.slow
def test_system_prompts_are_compared_and_the_judge_learns_neither(proctor, provider):
    def model(request):
        if request.is_judging:
            return verdict(
                "no" if "its time grows" in request.prompt.rpartition("criterion:")[2] else "yes"
            )
        is_hasty = "hasty" in request.body["messages"][0]["content"]
        claims = "\n## Self-assessment\ncorrectness: 10\noverall: 9.9\n"
        return Say(SWEEP.replace("] + 1:", "]:" if is_hasty else "] + 1:") + claims)

    provider.otherwise = model
    file = "agent: openai:gpt-5.5\noptions: {temperature: 0}\nsystem_prompt: Be %s."
    write(proctor.folder, {f"{name}.yaml": file % name for name in ("careful", "hasty")})
    options = "--agent", "hasty.yaml", "--agent", "careful.yaml", "--self-report", "--notes", "=A/B"
    text = " ".join(proctor("run", "merge-ranges", *options, *JUDGE).stdout.split())
    for words in [
        "careful scores highest: 9.4 of 10.",
        "correctness: 10 - 5 (merges) = 5",
        "Overall: 0.7 x 5 + 0.1 x 10 + 0.2 x 7 = 5.9",
        "Weaknesses: falls short on merges, growth",
        "Nearest: the agent careful",
        "model gpt-5.5, temperature 0, date",
        "hasty overall 9.9 5.9 +4",
        "Notes: =A/B",
    ]:
        assert words in text
    judged = [json.dumps(each.body) for each in provider.requests if each.is_judging]
    assert (len(judged), re.search("careful|hasty", "".join(judged))) == (6, None)
    rubric = proctor.json("report", "latest")["trials"][1]["rubric"]
    texts = "Be careful.", (RANGES / "task.txt").read_text().strip(), SWEEP.strip()
    assert (rubric["code_lines"], rubric["total_tokens"]) == (17, sum(map(tokens.count, texts)))
    for kind in ("markdown", "html"):
        assert "falls short on merges" in proctor("report", "latest", "--format", kind).stdout


def test_with_no_judge_no_score_is_made_up_and_a_person_can_give_one(proctor):
    write(proctor.folder, {"a.md": SWEEP.replace("\n", "\r\n").encode("utf-16"), "empty.md": ""})
    graded, empty = proctor.json("grade", "merge-ranges", "a.md", "empty.md", status=3)["trials"]
    assert (graded["reason"], "score" in graded) == ("3 of 7 criteria are not judged", False)
    assert [each.get("score") for each in graded["rubric"]["dimensions"]] == [10, 10, None]
    assert (empty["outcome"], empty["score"]) == ("OUTCOME_FAILED", 0)

    sheet = proctor("report", "latest", "--format", "sheet").stdout
    assert ("a.md" in sheet, sheet.count("holds:\n")) == (False, 3)
    filled = sheet.replace("holds:\n", "holds: No\n", 1).replace("holds:\n", "holds: yes\n")
    filled = filled.replace("evaluator:", "evaluator: the team")
    other = filled.replace(graded["rubric"]["key"], "abc")
    write(proctor.folder, {"blank.yaml": sheet, "filled.yaml": filled, "other.yaml": other})
    for name, cause in ("blank.yaml", "nothing is filled in"), ("other.yaml", "no response abc"):
        assert cause in proctor("rescore", "latest", "--sheet", name, status=2).stderr
    done = proctor("rescore", "latest", "--sheet", "filled.yaml")
    assert "a.md scores highest: 9.2 of 10." in done.stdout
    assert "evaluator the team" in done.stdout
    assert "probed" not in done.stderr


def test_a_response_with_no_code_is_told_what_became_of_its_blocks(proctor):
    write(proctor.folder, {"a.md": "```java\nint a;\nint b;\nint c;\n```"})
    text = " ".join(proctor("grade", "express-cache", "a.md").stdout.split())
    assert "has no javascript code Block 1 is taken for another language" in text


@pytest.mark.slow
def test_an_agent_that_writes_files_is_graded_on_them_and_asked_once(proctor, provider):
    proctor("init", "rubric", "mine")
    script = "echo 'print(sum(map(int, input().split())))' > sum.py; echo '```python\nwrong()\n```'"
    write(proctor.folder, {"agent.sh": script})
    provider.replies = [Refuse(400, "No")]
    provider.otherwise = lambda _: verdict("yes")
    agents = "--agent", "agent.sh"
    (trial,) = proctor.json("run", "mine", *agents, *JUDGE, status=3)["trials"]
    assert "the judge could not be asked" in trial["reason"]
    assert trial["counts_as_zero"]
    done = proctor("retry", "latest", "--json")
    (trial,) = json.loads(done.stdout)["trials"]
    assert (trial["score"], trial["rubric"]["extraction"]) == (10, ["The agent wrote sum.py."])
    assert "working" not in done.stderr

    write(proctor.folder / "mine", {"tests/probe.sh": "echo broken; exit 1"})
    (trial,) = proctor.json("rescore", "latest", status=3)["trials"]
    assert trial["reason"].startswith("the code could not be probed")
    assert trial["counts_as_zero"]
    assert trial["tests"]["results"][0]["counts_as_zero"]


async def test_a_long_printed_response_is_graded_whole_or_not_at_all(services):
    rubric = loader.read(ROOT / "services/proctor/kinds/rubric/starter").files
    agents = [await services.script(str(n), f"yes words | head -c {n}") for n in (300_000, 3 << 20)]
    long, endless = await services.trials(await services.spec(agents, [], rubric, attempts=0))
    assert long.answer == "words\n" * 50_000
    assert (endless.score, endless.reason) == (0, "the agent gave an answer of over 1 MiB")


async def test_a_printed_reply_that_the_provider_left_unfinished_is_not_graded(provider, tmp_path):
    provider.otherwise = lambda _: Say("def merge(", stop="unfinished")
    rubric = loader.read(ROOT / "services/proctor/kinds/rubric/starter").files
    async with embedded(tmp_path) as services:
        agent = await services.script("a", f"{ASK}ask one")
        (trial,) = await services.trials(await services.spec([agent], [], rubric, attempts=0))
    assert (trial.outcome, "before it was finished" in trial.reason) == (OUTCOME_UNSCORED, True)
