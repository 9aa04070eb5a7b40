"""A bare loop over the SDK. Like each peer, it prints whether each case passed, and its latency."""

import asyncio
import csv
import json
import sys
import time
from pathlib import Path

import openai


async def main(file, transport=""):
    client = openai.AsyncOpenAI(http_client=openai.DefaultAioHttpClient() if transport else None)
    cases, results = csv.DictReader(Path(file).read_text().splitlines()), []

    async def lane():
        for case in cases:
            started = time.perf_counter()
            reply = await client.chat.completions.create(
                model="gpt-6-luna", messages=[{"role": "user", "content": case["input"]}]
            )
            text = reply.choices[0].message.content
            results.append((case["expected"] in text, time.perf_counter() - started))

    async with client:
        await asyncio.gather(*(lane() for _ in range(64)))
    print(json.dumps(results))


asyncio.run(main(*sys.argv[1:]))
