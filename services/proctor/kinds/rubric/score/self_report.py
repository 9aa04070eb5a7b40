"""Separates an agent's self-assessment from the rest of its response."""

import re
from collections.abc import Iterable

_HEADING = re.compile(
    r"^(#*)[^a-z\n]{0,20}self\W?(assessment|report|evaluation)[^a-z\n]{0,20}$", re.I | re.M
)
_CODE = r"```(?!(json|text|yaml)?\s*$)"
_SCALE = re.compile(r"\([^()]*\)")
_NUMBER = re.compile(r"\d{1,9}(?:,\d{3})*(?:\.\d+)?")


def split(response: str, names: Iterable[str]) -> tuple[str, dict[str, float]]:
    """Returns the rest of the response, and the figures that the self-assessment claims."""
    if not (headings := list(_HEADING.finditer(response))):
        return response, {}
    heading = headings[-1]
    next_part = re.compile(rf"^(#{{1,{len(heading[1]) or 2}}} |{_CODE})", re.M)
    after = next_part.search(response, heading.end())
    end = after.start() if after else len(response)
    claims = {}
    for name in names:
        words = r"[ _]".join(map(re.escape, name.split("_")))
        line = re.search(
            rf"^[\W\d_]{{0,9}}{words}\b(.*)", response[heading.end() : end], re.I | re.M
        )
        if line and (found := _NUMBER.search(_SCALE.sub("", line[1]).rpartition("=")[2])):
            claims[name] = float(found[0].replace(",", ""))
    return (response[: heading.start()] + response[end:]).strip(), claims
