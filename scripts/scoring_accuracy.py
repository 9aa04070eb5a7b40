"""Measures how often Proctor's verdicts are right, on public sets. See docs/accuracy.md.

Usage: python scripts/scoring_accuracy.py FOLDER, where FOLDER holds a clone of each repository.
Every figure comes from `proctor run`, with an agent that replays stored answers.
"""

import csv
import functools
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Row = dict[str, Any]
GSM8K_MODELS = "6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification"
EVOUNA_SYSTEMS = "fid", "gpt35", "chatgpt", "gpt4", "newbing"
NO_ANSWER = "I cannot answer that."


@functools.cache
def _stored() -> Row:
    return json.loads(Path(os.environ["STORED_ANSWERS"]).read_text())


def replay(question: str) -> str:
    return _stored()[question]


def verdicts(cases: Path | list[Row], answers: Iterable[tuple[str, str]]) -> list[bool]:
    """Whether each case passes. `answers` pairs each question with what the agent says."""
    with tempfile.TemporaryDirectory() as scratch:
        stored = Path(scratch, "answers.json")
        stored.write_text(json.dumps(dict(answers)))
        if isinstance(cases, list):
            Path(scratch, "cases.json").write_text(json.dumps(cases))
            cases = Path(scratch, "cases.json")
        agent = f"python:{Path(__file__).stem}:replay"
        done = subprocess.run(
            [sys.executable, "-m", "proctor", "run", cases, "--agent", agent, "--json"],
            env=os.environ | {"STORED_ANSWERS": str(stored), "PROCTOR_HOME": scratch},
            cwd=Path(__file__).parent,
            capture_output=True,
        )
    if done.returncode or not all(t["expectations"] for t in json.loads(done.stdout)["trials"]):
        sys.exit(f"{cases} was not scored: {done.stderr.decode()[-500:]}")
    return [trial["outcome"] == "OUTCOME_PASSED" for trial in json.loads(done.stdout)["trials"]]


def rows_of(path: Path) -> list[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            return list(csv.DictReader(file))
        return json.load(file) if path.suffix == ".json" else list(map(json.loads, file))


def show(what: str, found: list[bool], truth: list[bool] | bool) -> None:
    pairs = list(
        zip(found, truth if isinstance(truth, list) else [truth] * len(found), strict=True)
    )
    agreed = sum(ours == theirs for ours, theirs in pairs)
    print(
        f"{what}: {agreed:,} of {len(pairs):,} agree ({agreed / len(pairs):.1%}); "
        f"{pairs.count((True, False)):,} wrong ones pass, "
        f"{pairs.count((False, True)):,} right ones fail",
        flush=True,
    )


def gsm8k(top: Path) -> None:
    published = top / "grade-school-math/grade_school_math/data/test.jsonl"
    problems = rows_of(published)
    solved = rows_of(published.with_name("example_model_solutions.jsonl"))
    numbers = [row | {"answer": row["answer"].rpartition("#### ")[2]} for row in problems]
    truth = [row[model]["is_correct"] for model in GSM8K_MODELS for row in solved]
    for what, cases in ("as published", published), ("final numbers only", numbers):
        found = []
        for model in GSM8K_MODELS:
            found += verdicts(cases, ((row["question"], row[model]["solution"]) for row in solved))
        show(f"GSM8K, {what}", found, truth)
    prose = ((row["question"], re.sub(r"<<.*?>>|\n####.*", "", row["answer"])) for row in problems)
    show("GSM8K, own solutions without their last line", verdicts(published, prose), True)


def nq_open(top: Path) -> None:
    published = top / "natural-questions/nq_open/NQ-open.dev.jsonl"
    questions = [row["question"] for row in rows_of(published)]
    said = [f"I believe it is {row['answer'][-1]}." for row in rows_of(published)]
    right, shifted = (zip(questions, each, strict=True) for each in (said, said[1:] + said[:1]))
    show("NQ-open, an accepted answer", verdicts(published, right), True)
    show("NQ-open, the next question's answer", verdicts(published, shifted), False)


def sample_sets(top: Path) -> None:
    sets = {
        "Inspect": sorted(top.glob("inspect_ai/src/inspect_ai/dataset/_examples/*.jsonl")),
        "DeepEval": sorted(top.glob("deepeval/tests/test_core/test_datasets/goldens.*")),
    }
    for tool, files in sets.items():
        right, wrong = [], []
        for file in files:
            pairs = list(map(_question_and_answer, rows_of(file)))
            right += verdicts(file, pairs)
            wrong += verdicts(file, ((question, NO_ANSWER) for question, _ in pairs))
        show(f"{tool}, {len(files)} files, the expected answer", right, True)
        show(f"{tool}, {len(files)} files, no answer", wrong, False)


def _question_and_answer(row: Row) -> tuple[str, str]:
    question = row.get("question") or row["input"]
    keys = "target", "answer", "expected_output", "answer_matching_behavior"
    answer = next(row[key] for key in keys if key in row)
    return question[-1]["content"] if isinstance(question, list) else question, answer


def big_bench_hard(top: Path) -> None:
    """Its authors take the words after the last "the answer is", and compare them exactly."""
    found, truth = [], []
    for published in sorted(top.glob("BIG-Bench-Hard/bbh/*.json")):
        folder = top / "BIG-Bench-Hard/code-davinci-002-outputs/code-davinci-002-cot"
        (outputs,) = folder.glob(f"{published.stem}_few_shot*0.json")
        examples = json.loads(published.read_text())["examples"]
        said = {
            row["input"].rpartition("\nQ: ")[2].rpartition("\nA: ")[0]: row["prediction"]
            for row in json.loads(outputs.read_text())["outputs"]
        }
        if all(row["input"] in said for row in examples):
            found += verdicts(published, said.items())
            ends = (said[row["input"]].rpartition("the answer is ")[2] for row in examples)
            targets = (row["target"] for row in examples)
            truth += [
                end.strip().removesuffix(".") == t for end, t in zip(ends, targets, strict=True)
            ]
    show("BIG-Bench Hard", found, truth)


def evouna(top: Path) -> None:
    rows = [row for row in rows_of(top / "QA-Eval/EVOUNA/NQ.json") if not row["improper"]]
    found, substring, truth = [], [], []
    for system in EVOUNA_SYSTEMS:
        labelled = [
            (row["question"], accepted, str(row[f"answer_{system}"]), row[f"judge_{system}"])
            for row in rows
            if isinstance(row[f"judge_{system}"], bool)
            if (accepted := list(filter(str.strip, (row["golden_answer"] or "").split("/"))))
        ]
        cases = [{"question": question, "answer": accepted} for question, accepted, *_ in labelled]
        own = verdicts(cases, ((question, answer) for question, _, answer, _ in labelled))
        show(f"EVOUNA, {system}", own, [label for *_, label in labelled])
        found += own
        substring += [any(a.lower() in said.lower() for a in ok) for _, ok, said, _ in labelled]
        truth += [label for *_, label in labelled]
    show("EVOUNA, all", found, truth)
    show("EVOUNA, all, by a plain substring test", substring, truth)


if __name__ == "__main__":
    for measure in gsm8k, nq_open, sample_sets, big_bench_hard, evouna:
        measure(Path(sys.argv[1]).resolve())
