"""A whole benchmark kind that Proctor does not ship: an agent must say each word back."""

import itertools
from pathlib import Path

from proctor.kinds.base import Kind
from proctor.kinds.commands import Commands, ListedTest, Outline
from proctor.loader.formats import Format
from proctor.messages import outcome_name
from proctor.reporter.tables import Table, ranked, winner
from proctor.reporter.views import View
from proctor.scheduler.runs.journal import Subject
from proctor.scheduler.runs.pipeline import Pipeline
from proctor.v1.benchmark_pb2 import Benchmark
from proctor.v1.runner_pb2 import AskAgentRequest
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, Trial


def load(fields, folder):
    # A kind that ships has a message of its own in `Benchmark.kind`. This one borrows a text field.
    return Benchmark(description=" ".join(word.text() for word in fields["words"].items()))


class EchoPipeline(Pipeline):
    max_score, trial_usd, concurrency, timeout_seconds = 5, 0.01, 2, 60

    def __init__(self, benchmark, spec, artifacts):
        self._spec, self._words = spec, benchmark.description.split()
        self._agents = {agent.name: agent for agent in spec.agents}

    def agents_to_check(self):
        return list(self._agents.values())

    def trials(self):
        plan = itertools.product(range(1, self._spec.repeats + 1), self._words, self._agents)
        for number, (repeat, word, agent) in enumerate(plan, start=1):
            yield Trial(number=number, repeat=repeat, agent=agent, case_id=word, input=word)

    async def run(self, trial, journal):
        subject = Subject.of(trial, self._spec, with_case=True)
        request = AskAgentRequest(
            agent=self._agents[trial.agent],
            question={"input": trial.input},
            timeout_seconds=self._spec.timeout_seconds,
        )
        trial.answer = (await journal.ask_agent(subject, f"{subject.path}/answer", request)).text
        is_right = trial.answer == trial.input
        trial.outcome = OUTCOME_PASSED if is_right else OUTCOME_FAILED
        trial.score = trial.score_if_unscored_were_zero = self.max_score if is_right else 0
        return trial


class EchoView(View):
    def headline(self, report):
        return winner(report, self.score)

    def score(self, number):
        return f"{number:g} stars"

    def tables(self, report):
        rows = [[each.agent, self.score(each.mean_score)] for each in ranked(report)]
        return [Table("Echoes", ["Agent", "Stars"], rows)]

    def problems(self, report):
        wrong = [trial for trial in report.trials if trial.outcome != OUTCOME_PASSED]
        return [(t.agent, outcome_name(t.outcome), f"misheard {t.input}") for t in wrong]


class EchoCommands(Commands):
    def outline(self, benchmark):
        words = benchmark.description.split()
        tests = [ListedTest(word, "word", f"says {word}", "by ear") for word in words]
        return Outline({"word": len(words)}, tests)

    def progress_line(self, trial):
        return f"{trial.case_id} earns {trial.score:g} stars"

    def first_command(self, folder, file_count):
        return ["validate", str(folder)]


class Echo(Kind):
    name = "echo"
    folder = Path(__file__).parent
    has_cases = True

    def format(self):
        return Format(load, keys=("words",), required_keys=("words",))

    def pipeline(self, mode):
        return EchoPipeline

    def view(self, mode):
        return EchoView()

    def commands(self):
        return EchoCommands()
