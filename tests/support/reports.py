from proctor.kinds import KINDS
from proctor.reporter.figures import figures_of
from proctor.reporter.ranking import Ranking
from proctor.stats.summaries import summarize
from proctor.v1.ranking_pb2 import RunFigures
from proctor.v1.reporter_pb2 import Report
from proctor.v1.run_pb2 import RUN_MODE_EVALUATE, RUN_STATE_COMPLETED, Run
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSCORED, Trial

OUTCOMES = {"P": OUTCOME_PASSED, "F": OUTCOME_FAILED, "U": OUTCOME_UNSCORED, "Z": OUTCOME_UNSCORED}


def suite_report(run_id, digest="v1", source="", **agents):
    """Each agent has a word per case. Its letters are the outcome, and then those of rechecks.

    Z is UNSCORED, and counts as zero.
    """
    spec = {"benchmark": {"name": "b", "digest": digest}, "mode": RUN_MODE_EVALUATE}
    run = Run(id=run_id, kind="suite", state=RUN_STATE_COMPLETED, max_score=1, spec=spec)
    report = Report(run=run)
    report.run.source_run_id = source
    for agent, words in agents.items():
        report.run.spec.agents.add(name=agent)
        trials = [
            Trial(
                number=len(report.trials) + number,
                agent=agent,
                case_id=f"c{number}",
                case_number=number,
                input=f"question {number}",
                answer=f"answer of {run_id}",
                outcome=OUTCOMES[word[0]],
                score={"P": 1, "F": 0}.get(word[0]),
                score_if_unscored_were_zero=word[0] == "P",
                counts_as_zero=word[0] == "Z",
                reason="it stalled" if word[0] == "Z" else "",
                latency_seconds=1,
                expectations=[{"description": "is right", "outcome": OUTCOMES[word[0]]}],
                rechecks=[
                    {"outcome": OUTCOMES[letter], "counts_as_zero": letter == "Z"}
                    for letter in word[1:]
                ],
            )
            for number, word in enumerate(words, start=1)
        ]
        report.trials.extend(trials)
        report.summaries.append(summarize(KINDS["suite"], agent, trials, 1))
    return report


def rank(reports):
    """Each run's figures pass through their binary form, as those of a memo do."""
    ranking = Ranking([report.run for report in reports])
    for report in reports:
        ranking.add(report.run, RunFigures.FromString(figures_of(report).SerializeToString()))
    return ranking.leaderboard()
