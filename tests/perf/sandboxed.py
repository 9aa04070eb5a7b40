"""The parts of the benchmark that use sandboxes."""

import json
import shutil
import tempfile
from pathlib import Path

from proctor.client import Client
from tests.perf.measuring import PROCTOR, cost_of, environment, write_cases
from tests.support.command import TODOLIST, Proctor

# Prints the median milliseconds to a stream's first bytes, on a connection that is kept.
FIRST_TOKEN = """python3 - <<'END'
import http.client, json, os, statistics, time
_, _, host, path = os.environ["OPENAI_BASE_URL"].split("/", 3)
body = {"model": "gpt-6-luna", "stream": True, "messages": [{"role": "user", "content": "Hi"}]}
key = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
link, times = http.client.HTTPConnection(host), []
for _ in range(300):
    started = time.perf_counter()
    link.request("POST", f"/{path}/chat/completions", json.dumps(body).encode(), key)
    reply = link.getresponse()
    assert reply.read(5) == b"data:"
    times.append(time.perf_counter() - started)
    reply.read()
    time.sleep(0.005)
print(statistics.median(times) * 1000)
END
"""


def first_token(port):
    with tempfile.TemporaryDirectory() as folder:
        write_cases(folder, 1)
        Path(folder, "agent.sh").write_text(FIRST_TOKEN)
        variables = environment(folder, port)
        direct = float(cost_of(["bash", "agent.sh"], folder, variables).output)
        output = cost_of(
            [PROCTOR, "run", "cases.csv", "agent.sh", "--json"], folder, variables
        ).output
    return (
        f"adds {float(json.loads(output)['trials'][0]['answer']) - direct:.1f} ms to a first token"
    )


def one_sandbox(port):
    costs = []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "agent.sh").write_text("sleep 15; echo Hello")
        for count in (1, 31):
            write_cases(folder, count)
            argv = [PROCTOR, "run", "cases.csv", "agent.sh", "--concurrency", "32"]
            costs.append(cost_of(argv, folder, environment(folder, port)))
    return f"{(costs[1].cpu_seconds - costs[0].cpu_seconds) / 30:.2f} s of CPU for a life of 15 s"


def overhead(port):
    """An install, a start and the tests last from the first's news to the step's end."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Proctor(Path(folder)) as proctor,
        Client(proctor.serve().address) as client,
    ):
        for attempts in (1, 3):  # the first run warms up
            options = {"concurrency": 1, "extension": {"attempts": attempts}}
            run = client.start("todolist-easy", ["reference:tidy"], **options)
            events = list(client.watch(run.id))
        (trial,) = client.trials(run.id)
    inside = sum(part.build.duration_seconds for part in (trial, *trial.attempts))
    for event in events:
        if event.step_progressed.message == "installing":
            inside -= event.time.ToMilliseconds() / 1000
        elif event.step_finished.step.endswith("/tests"):
            inside += event.time.ToMilliseconds() / 1000
    whole = (events[-1].time.ToMilliseconds() - events[0].time.ToMilliseconds()) / 1000
    return f"{whole:.0f} s, {1 - inside / whole:.0%} outside agents, installs, app start and tests"


def sharing(port):
    agents = "--agent", "reference:tidy", "--agent", "reference:tangled"
    with tempfile.TemporaryDirectory() as folder:
        with (shutil.copytree(TODOLIST, Path(folder, "apart")) / "benchmark.yaml").open(
            "a"
        ) as file:
            file.write("app: {install: npm i}\n")  # only `npm install` and `npm ci` are shared
        test = "test", "todolist-easy", TODOLIST / "references/tidy/program", "--stage", "base"
        _, warm, apart = (
            cost_of([PROCTOR, *words], folder, environment(folder, port))
            for words in (test, ["run", "todolist-easy", *agents], ["run", "apart", *agents])
        )
    return f"{warm.seconds:.0f} s warm, and {apart.seconds:.0f} s with no install shared"
