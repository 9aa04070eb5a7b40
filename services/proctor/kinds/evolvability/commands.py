"""What the `proctor` command says about an evolvability challenge."""

import textwrap
from pathlib import Path

from proctor.display import printable
from proctor.kinds.commands import Commands, ListedTest, Outline
from proctor.loader.encoding import decode
from proctor.loader.folder import MANIFEST
from proctor.messages import figure, stage_name
from proctor.settings import IMAGE_BUILD_SECONDS
from proctor.v1.benchmark_pb2 import STAGE_BASE, Benchmark, Test
from proctor.v1.run_pb2 import RunSpec
from proctor.v1.task_pb2 import Environment
from proctor.v1.trial_pb2 import Trial

_PROMPTS = "initial-prompt.txt", "update-prompt.txt"


_FROM_PROMPTS = """\
kind: evolvability
max_points: 300

# Each check starts as a whole prompt, which a model carries out with --tester. Split them up, one
# behaviour to a test and with example values: a small check gets a surer verdict.
tests:
  - name: does what the initial prompt asks
    stage: base
    check: |
      Try each behaviour that this task asks of the app. Ignore what it says of code and scoring.

{0}
  - name: does what the update prompt asks
    stage: feature
    check: |
      Try each behaviour that this task adds to the app. Ignore what it says of code and scoring.

{1}
"""


class EvolvabilityCommands(Commands):
    def outline(self, benchmark: Benchmark) -> Outline:
        plan = benchmark.evolvability.test_plan
        updates = len(benchmark.evolvability.update_prompts)
        has_programs = bool(benchmark.references or benchmark.evolvability.premade_digest)
        remarks = {
            "It stores no program, so its tests are not proven.": not has_programs,
            "With no initial-prompt.txt, it is for `proctor existing` only.": updates
            and not benchmark.evolvability.initial_prompt,
        }
        return Outline(
            counts={"feature": updates if updates > 1 else 0, "test": len(plan.tests)},
            tests=[
                ListedTest(
                    test.name,
                    stage_name(test.stage)
                    + (f" {test.update}" if test.update and updates > 1 else ""),
                    test.command or test.browser.check,
                    _how_tested(test),
                )
                for test in plan.tests
            ],
            remarks=[words for words, applies in remarks.items() if applies],
            has_programs_to_validate=has_programs,
            app_start_command=plan.app.start,
            may_need_tester_model=any(
                test.HasField("browser") and not test.browser.exact for test in plan.tests
            ),
        )

    def progress_line(self, trial: Trial) -> str:
        if trial.specimen:
            return f"{trial.agent}, {trial.case_id}: {trial.reason or 'as expected'}"
        return (
            f"{trial.agent}: score {figure(trial.score)}"
            if trial.HasField("score")
            else trial.agent
        )

    def images(self, benchmark: Benchmark, spec: RunSpec) -> list[tuple[str, Environment]]:
        app = benchmark.evolvability.test_plan.app
        environment = Environment(image=app.image, build_timeout_seconds=IMAGE_BUILD_SECONDS)
        return [(benchmark.name, environment)] if app.HasField("image") else []

    def first_command(self, folder: Path, file_count: int) -> list[str]:
        return ["validate" if file_count > 1 else "list-tests", str(folder)]

    def starter_files(self, starter: Path, destination: Path) -> dict[str, bytes]:
        """A folder that already has the two prompts gets only a benchmark.yaml."""
        prompts = [destination / name for name in _PROMPTS]
        if not all(map(Path.is_file, prompts)):
            return super().starter_files(starter, destination)
        texts = (printable(decode(path.read_bytes(), str(path))) for path in prompts)
        blocks = (textwrap.indent(text.strip(), " " * 6) for text in texts)
        return {MANIFEST: _FROM_PROMPTS.format(*blocks).encode()}


def _how_tested(test: Test) -> str:
    browser = test.browser
    if test.command:
        return "as a command"
    if browser.script and browser.exact:
        return "by its browser script, whose verdict is final on any program"
    if not browser.check:
        return "by its browser script. It has no check, so on other interfaces it is UNSCORED"
    model = "by the --tester model"
    if browser.per_control:
        model += f", once for each control that changes {browser.per_control}, discovered afresh"
        return f"by its script on the references; elsewhere {model}" if browser.script else model
    others = "the attempts" if test.stage == STAGE_BASE else "the other attempts"
    model += f", whose recording is replayed on {others}"
    return f"by its script; where that does not fit, {model}" if browser.script else model
