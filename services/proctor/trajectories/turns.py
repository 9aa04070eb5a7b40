"""Gives every answer a trajectory, since a plain question and its answer are stored without one."""

from proctor.trajectories import reasoning
from proctor.v1.trajectory_pb2 import Trajectory
from proctor.v1.trial_pb2 import Answer, Trial


def of_answer(question: str, answer: Answer) -> Trajectory:
    if answer.HasField("trajectory"):
        return answer.trajectory
    trajectory = _plain(question, *reasoning.split(answer.text))
    trajectory.turns[0].spend.CopyFrom(answer.spend)
    if answer.HasField("latency_seconds"):
        trajectory.turns[0].latency_seconds = answer.latency_seconds
    return trajectory


def of_trial(trial: Trial) -> Trajectory:
    if trial.HasField("trajectory"):
        return trial.trajectory
    return _plain(trial.input, trial.reasoning, trial.answer)


def all_answers(trial: Trial) -> str:
    """Returns what the agent answered in all the turns of a trial."""
    return "\n\n".join(turn.answer for turn in trial.trajectory.turns) or trial.answer


def _plain(question: str, thoughts: str, answer: str) -> Trajectory:
    trajectory = Trajectory()
    trajectory.steps.add(role="user", text=question, turn=1)
    trajectory.steps.add(role="assistant", text=answer, reasoning=thoughts, turn=1)
    trajectory.turns.add(input=question, answer=answer)
    return trajectory
