"""The HTML report's chart of the lines that each attempt needed."""

from collections.abc import Iterator, Sequence

from proctor.kinds.evolvability.view.attempts import author
from proctor.messages import charged, figure, outcome_name
from proctor.reporter.charts import Axis, Chart, Mark, Row, scored_agents
from proctor.v1.reporter_pb2 import Report
from proctor.v1.trial_pb2 import OUTCOME_PASSED, Attempt


def lines_chart(report: Report) -> Chart:
    counted = [
        (t.agent, a) for t in report.trials for a in t.attempts if a.HasField("lines_changed")
    ]
    axis = Axis.up_to(max([4, *(charged(attempt) for _, attempt in counted)]), figure)
    rows = []
    for each, colour in scored_agents(report):
        if own := [attempt for agent, attempt in counted if agent == each.agent]:
            words = f"{each.attempts.passed} of {each.attempts.attempts} work"
            rows.append(Row(each.agent, colour, words, list(_attempt_marks(own, axis))))
    caption = "A dot is an attempt that works, and a ring is any other. Fewer lines are better."
    verb = "charged" if any(charged(a) != a.lines_changed for _, a in counted) else "changed"
    return Chart(f"Lines {verb} per attempt", caption, axis, rows)


def _attempt_marks(attempts: Sequence[Attempt], axis: Axis) -> Iterator[Mark]:
    for index, each in enumerate(sorted(attempts, key=charged)):
        title = f"{author(each)}: {charged(each)}, {outcome_name(each.outcome)}"
        style = "" if each.outcome == OUTCOME_PASSED else "hollow"
        yield Mark(axis.at(charged(each)), title, style, y=(50, 15, 85)[index % 3])
