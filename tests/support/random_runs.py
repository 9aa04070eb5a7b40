"""Made-up runs of every kind, with a little of all that can happen in a trial."""

from proctor.kinds.evolvability.score import score_program
from proctor.v1.reporter_pb2 import Report
from proctor.v1.run_pb2 import RUN_MODE_EVALUATE, RUN_STATE_COMPLETED, Run
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSCORED

# The kind, the top score and the number of cases. With no cases, there is a single task.
SHAPES = {
    "suite": ("suite", 1, 8),
    "tasks": ("task", 1, 9),
    "one task": ("task", 1, 0),
    "rubric": ("rubric", 10, 0),
    "built programs": ("evolvability", 300, 0),
    "fixed programs": ("evolvability", 300, 0),
}
SKILLS = {"good": 0.9, "fair": 0.6, "poor": 0.1}


def random_report(chance, shape, run_id):
    kind, top, cases = SHAPES[shape]
    spec = {"benchmark": {"name": shape, "digest": shape}, "mode": RUN_MODE_EVALUATE}
    run = Run(id=run_id, kind=kind, state=RUN_STATE_COMPLETED, max_score=top, spec=spec)
    for name in chance.sample(list(SKILLS), chance.randint(2, 3)):
        run.spec.agents.add(name=name)
    run.spec.repeats = chance.randint(1, 3)
    report, mishaps = Report(run=run), chance.choice([0, 0.05, 0.3])
    for repeat in range(1, run.spec.repeats + 1):
        for case in range(1, cases + 1) or [0]:
            for agent in run.spec.agents:
                trial = report.trials.add(agent=agent.name, repeat=repeat, case_number=case)
                trial.number, trial.case_id = len(report.trials), f"c{case}"
                _work(chance, trial, mishaps)
                if kind == "evolvability":
                    trial.fixed_program = shape == "fixed programs"
                    _attempt(chance, trial, mishaps)
                else:
                    _score(chance, trial, mishaps, top)
    report.run.trial_count = report.run.finished_trial_count = len(report.trials)
    return report


def _work(chance, trial, mishaps):
    trial.input, trial.answer = f"question {trial.case_number}", f"answer {chance.random()}"
    trial.tags.extend(f"tag {n}" for n in range(trial.case_number % 3))
    trial.models.append("model")
    trial.latency_seconds = chance.random()
    if chance.random() > mishaps / 10:
        trial.cost_usd, trial.usage.input_tokens = chance.random() / 100, chance.randrange(99)
    if chance.random() < 0.3:
        trial.judge_spend.cost_usd = trial.judge_spend.known_cost_usd = chance.random()


def _end(chance, result, skill, mishaps):
    if chance.random() < mishaps:
        result.outcome, result.counts_as_zero = OUTCOME_UNSCORED, chance.random() < 0.5
        result.reason = f"mishap {chance.randrange(5)}"
    else:
        result.outcome = OUTCOME_PASSED if chance.random() < skill else OUTCOME_FAILED


def _score(chance, trial, mishaps, top):
    _end(chance, trial, SKILLS[trial.agent], mishaps)
    trial.score_if_unscored_were_zero = 0
    if trial.outcome == OUTCOME_UNSCORED:
        return
    trial.score = top * (0.7 * (trial.outcome == OUTCOME_PASSED) + 0.3 * chance.random())
    trial.score_if_unscored_were_zero = trial.score
    trial.expectations.add(description="is right", weight=1, outcome=trial.outcome)
    trial.expectations.add(description=f"has {trial.case_id}", outcome=OUTCOME_FAILED)
    if top == 10:
        trial.rubric.key = "key"
        trial.rubric.dimensions.add(name="all", weight=1, score=trial.score)
        trial.rubric.unmet.extend(name for name in "xyz" if chance.random() < 0.1)


def _attempt(chance, trial, mishaps):
    trial.tests.outcome = OUTCOME_PASSED
    for extender, number in ("terse", 1), ("terse", 2), ("wordy", 1):
        is_reached = True
        for update in 1, 2:
            attempt = trial.attempts.add(agent=extender, number=number, update=update)
            attempt.outcome = OUTCOME_FAILED
            if is_reached:
                attempt.build.outcome = OUTCOME_PASSED
                _end(chance, attempt, SKILLS[trial.agent], mishaps / 2)
            is_reached = attempt.outcome == OUTCOME_PASSED
            if attempt.outcome != OUTCOME_UNSCORED:
                attempt.points = chance.randrange(200, 300) if is_reached else 0
                attempt.lines_changed = 300 - attempt.points
    score_program(trial, test_only=False)
