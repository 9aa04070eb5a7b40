"""A bare loop over the SDK. Like each peer, it prints whether each case passed, and its latency."""

import asyncio
import csv
import json
import sys
import time
from pathlib import Path

import openai

VERDICT = {
    "type": "object",
    "properties": {
        "reason": {"type": "string"},
        "verdict": {"type": "string", "enum": ["yes", "no"]},
    },
    "required": ["reason", "verdict"],
    "additionalProperties": False,
}
PROMPTS = Path(__file__).parents[3] / "services/proctor/scorer/prompts"
SYSTEM = (PROMPTS / "judge-system.txt").read_text()


async def is_approved(client, case, answer):
    """Makes the call that Proctor's judge would."""
    question, criterion = case["input"], case["expected_judge"]
    prompt = f"{question}\n\nThe answer to judge:\n{answer}\n\nThe criterion: {criterion}"
    schema = {"name": "verdict", "strict": True, "schema": VERDICT}
    reply = await client.chat.completions.create(
        model="gpt-6-luna",
        messages=[{"role": "system", "content": SYSTEM}, {"role": "user", "content": prompt}],
        max_completion_tokens=2048,
        response_format={"type": "json_schema", "json_schema": schema},
    )
    return json.loads(reply.choices[0].message.content)["verdict"] == "yes"


async def main(file, transport=""):
    client = openai.AsyncOpenAI(http_client=openai.DefaultAioHttpClient() if transport else None)
    cases, results = csv.DictReader(Path(file).read_text().splitlines()), []

    async def lane():
        for case in cases:
            started = time.perf_counter()
            reply = await client.chat.completions.create(
                model="gpt-6-luna", messages=[{"role": "user", "content": case["input"]}]
            )
            text, seconds = reply.choices[0].message.content, time.perf_counter() - started
            is_good = "expected_judge" not in case or await is_approved(client, case, text)
            results.append((case["expected"] in text and is_good, seconds))

    async with client:
        await asyncio.gather(*(lane() for _ in range(64)))
    print(json.dumps(results))


asyncio.run(main(*sys.argv[1:]))
