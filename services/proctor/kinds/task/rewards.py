"""What a verifier's rewards are worth. Several services share these rules."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from proctor.display import one_line, suggestion
from proctor.stats.counting import counted
from proctor.v1.task_pb2 import Task
from proctor.v1.trial_pb2 import Summary, Trial

MAIN = "reward"
Rewards = Mapping[str, float]


def scored_names(rewards: Rewards, task: Task) -> list[str]:
    """Returns the rewards whose mean is the score. Raises ValueError, to follow "the verifier"."""
    if (chosen := task.chosen_reward) in rewards:
        return [chosen]
    if chosen and rewards.keys() != {MAIN}:
        raise ValueError(f"wrote no reward named '{chosen}'; {suggestion(chosen, rewards)}")
    if MAIN in rewards:
        return [MAIN]
    if task.gated_rewards and rewards.keys() >= set(task.gated_rewards):
        return list(task.gated_rewards)
    if len(rewards) > 1 and not all(0 <= value <= 1 for value in rewards.values()):
        raise ValueError(
            f"wrote rewards that cannot be averaged ({one_line(describe(rewards))}); "
            "choose one with --reward"
        )
    return sorted(rewards)


def is_full(score: float) -> bool:
    return round(score, 9) >= 1  # ten tenths may add up to just under 1


def show(reward: float) -> str:
    """Never rounds a reward to 0 or 1."""
    nearby = (round(reward, digits) for digits in range(3, 10))
    return f"{next((each for each in nearby if each not in (0, 1)), round(reward)):.9g}"


def describe(rewards: Rewards) -> str:
    names = sorted(rewards, key=lambda name: (name != MAIN, name))
    return ", ".join(f"{name} {show(rewards[name])}" for name in names)


def is_out_of_range(trial: Trial) -> bool:
    return not 0 <= round(trial.score, 9) <= 1


def add_to_summary(summary: Summary, trials: Sequence[Trial]) -> None:
    scored = counted(trials)
    if any(map(is_out_of_range, scored)):
        summary.ClearField("mean_score_interval")  # its method needs a known range
    for name in sorted({name for trial in scored for name in trial.task.rewards} - {MAIN}):
        tasks = {trial.case_id for trial in scored if name in trial.task.rewards}
        values = [trial.task.rewards.get(name, 0) for trial in scored if trial.case_id in tasks]
        summary.rewards.add(name=name, mean=fmean(values), trials=len(values))
