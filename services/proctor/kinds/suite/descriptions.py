"""Describes an expectation in words."""

from proctor.display import one_line
from proctor.messages import dollars
from proctor.v1.suite_pb2 import Expectation


def describe_expectation(expectation: Expectation) -> str:
    def quoted(text: str) -> str:
        return f'"{one_line(text, limit=200)}"'

    if expectation.name:
        return expectation.name
    verbs = {"contains": "contain", "equals": "equal", "regex": "match"}
    match kind := str(expectation.WhichOneof("kind")):
        case "max_latency_seconds":
            return f"takes at most {expectation.max_latency_seconds:g} s"
        case "max_cost_usd":
            return f"costs at most {dollars(expectation.max_cost_usd)}"
        case "judge":
            verb = "judge denies" if expectation.negated else "judge"
            return f"{verb}: {one_line(expectation.judge)}"
        case "final_number":
            verb = "does not give" if expectation.negated else "gives"
            return f"{verb} {expectation.final_number} as its result"
        case "choice":
            verb = "does not pick" if expectation.negated else "picks"
            return f"{verb} {' or '.join(expectation.choice.letters)}"
        case "contains":
            joiner = " and " if expectation.contains.all else " or "
            what = joiner.join(map(quoted, expectation.contains.any))
        case "equals":
            what = quoted(expectation.equals)
        case _:
            what = f"/{one_line(expectation.regex, limit=200)}/"
    verb = verbs[kind] + ("es" if kind == "regex" else "s")
    return f"does not {verbs[kind]} {what}" if expectation.negated else f"{verb} {what}"
