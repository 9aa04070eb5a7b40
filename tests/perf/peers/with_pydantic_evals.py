import csv
import json
import sys
from pathlib import Path

import openai
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Contains

client = openai.AsyncOpenAI()


async def ask(question):
    turns = [{"role": "user", "content": question}]
    reply = await client.chat.completions.create(model="gpt-6-luna", messages=turns)
    return reply.choices[0].message.content


cases = [
    Case(inputs=row["input"], evaluators=[Contains(row["expected"])])
    for row in csv.DictReader(Path(sys.argv[1]).read_text().splitlines())
]
report = Dataset(name="bench", cases=cases).evaluate_sync(ask, max_concurrency=64, progress=False)
print(json.dumps([(c.assertions["Contains"].value, c.task_duration) for c in report.cases]))
