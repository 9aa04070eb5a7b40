"""What the `proctor` command says about tasks."""

from collections.abc import Sequence
from pathlib import Path

from proctor.display import one_line, plural
from proctor.kinds.commands import Commands, ListedTest, Outline
from proctor.kinds.task.rewards import show
from proctor.kinds.task.selection import environments_of, is_solved, selected, unsupported
from proctor.v1.benchmark_pb2 import Benchmark
from proctor.v1.run_pb2 import RunSpec
from proctor.v1.task_pb2 import Environment
from proctor.v1.trial_pb2 import Trial
from proctor_supervisor.archive import Files


class TaskCommands(Commands):
    def outline(self, benchmark: Benchmark) -> Outline:
        tasks = benchmark.task.tasks
        remarks = unsupported(tasks)
        if unsolved := sum(not (is_solved(task) or task.unsupported) for task in tasks):
            remarks.append(f"There is no solution for {plural(unsolved, 'task')}.")
        return Outline(
            counts={"task": len(tasks)},
            tests=[
                ListedTest(
                    task.name,
                    step.name or "task",
                    one_line(step.instruction, limit=100),
                    f"by a {'separate' if step.verifier.HasField('environment') else 'shared'} "
                    "verifier",
                )
                for task in tasks
                for step in task.steps
            ],
            remarks=remarks,
            has_programs_to_validate=True,
        )

    def progress_line(self, trial: Trial) -> str:
        result = f"reward {show(trial.score)}" if trial.HasField("score") else trial.reason
        return f"{trial.agent}, {trial.case_id}: {result}"

    def first_command(self, folder: Path, file_count: int) -> list[str]:
        return ["validate", str(folder)]

    def files_from_commits(self, revisions: Sequence[str], image: str) -> tuple[Files, list[str]]:
        from proctor.kinds.task.from_commit import task_files

        tasks = [task_files(Path.cwd(), revision, image) for revision in revisions]
        remarks = list(dict.fromkeys(remark for task in tasks for remark in task.remarks))
        if len(tasks) == 1:
            return tasks[0].files, remarks
        return {
            f"{t.name}/{name}": entry for t in tasks for name, entry in t.files.items()
        }, remarks

    def images(self, benchmark: Benchmark, spec: RunSpec) -> list[tuple[str, Environment]]:
        return [
            (task.name, environment)
            for task in selected(benchmark.task.tasks, spec)
            for environment in environments_of(task)
            if environment.HasField("image")
        ]
