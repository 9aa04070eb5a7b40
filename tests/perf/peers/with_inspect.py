import json
import os
import sys

import inspect_ai
from inspect_ai.dataset import FieldSpec, csv_dataset
from inspect_ai.scorer import includes

cases = csv_dataset(sys.argv[1], FieldSpec(input="input", target="expected"))
(log,) = inspect_ai.eval(
    inspect_ai.Task(dataset=cases, scorer=includes()),
    model="openai-api/openai/gpt-6-luna",
    model_base_url=os.environ["OPENAI_BASE_URL"],
    max_connections=64,
    display="none",
)
print(json.dumps([(s.scores["includes"].value == "C", s.output.time) for s in log.samples]))
