"""Describes an expectation in words."""

from proctor.display import one_line, plural
from proctor.messages import dollars
from proctor.trajectories.calls import describe_arguments
from proctor.v1.suite_pb2 import Case, Expectation, ToolCheck, ValueCheck


def needs_judge(case: Case) -> bool:
    return any(map(is_judged, case.expectations))


def is_judged(expectation: Expectation) -> bool:
    return expectation.HasField("judge") or expectation.grounded


def describe_expectation(expectation: Expectation) -> str:
    words = expectation.name or describe_check(expectation)
    return f"in turn {expectation.turn}, {words}" if expectation.turn else words


def describe_check(expectation: Expectation) -> str:
    def quoted(text: str) -> str:
        return f'"{one_line(text, limit=200)}"'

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
        case "tool":
            return _describe_tool(expectation.tool, expectation.negated)
        case "json":
            return _describe_value("JSON", expectation.json, expectation.negated)
        case "state":
            return _describe_value("state", expectation.state, expectation.negated)
        case "json_schema":
            return f"{'does not fit' if expectation.negated else 'fits'} the JSON schema"
        case "grounded":
            return "is grounded"
        case "python":
            return f"passes {expectation.python}"
        case "contains":
            joiner = " and " if expectation.contains.all else " or "
            what = joiner.join(map(quoted, expectation.contains.any))
        case "equals":
            what = quoted(expectation.equals)
        case _:
            what = f"/{one_line(expectation.regex, limit=200)}/"
    verb = verbs[kind] + ("es" if kind == "regex" else "s")
    return f"does not {verbs[kind]} {what}" if expectation.negated else f"{verb} {what}"


def _describe_tool(check: ToolCheck, negated: bool) -> str:
    words = f"{'does not call' if negated else 'calls'} {check.name}"
    if check.arguments_json:
        words += f" with {describe_arguments(check.arguments_json)}"
    least, most = check.min_count, check.max_count
    if not check.HasField("max_count"):
        words += f" at least {least} times" if least > 1 else ""
    elif least == most:
        words += f" exactly {plural(most, 'time')}"
    else:
        words += f" {least} to {most} times" if least else f" at most {plural(most, 'time')}"
    return one_line(f"{words} after {check.after}" if check.after else words)


def _describe_value(where: str, check: ValueCheck, negated: bool) -> str:
    subject = f"{where} {check.path}" if check.path else f"the {where}"
    match check.WhichOneof("test"):
        case "equals_json":
            words = f"{'is not' if negated else 'is'} {check.equals_json}"
        case "contains_json":
            words = f"{'does not contain' if negated else 'contains'} {check.contains_json}"
        case "count":
            words = f"{'does not have' if negated else 'has'} {plural(check.count, 'item')}"
        case _ if where == "JSON" and not check.path:
            return "is not JSON" if negated else "is JSON"
        case _:
            words = "does not exist" if negated else "exists"
    return one_line(f"{subject} {words}")
