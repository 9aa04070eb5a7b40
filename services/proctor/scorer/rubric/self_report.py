"""Parts an agent's assessment of itself from its response."""

import re
from collections.abc import Iterable

_HEADING = re.compile(
    r"^[#*_ \t\d.]*self[- ]?(assessment|report|evaluation)[*_: \t]*$", re.I | re.M
)
_NEXT_PART = re.compile(r"^(#{1,6} |```(?!(json|text|yaml)?\s*$))", re.M)


def split(response: str, names: Iterable[str]) -> tuple[str, dict[str, float]]:
    """Returns the rest of the response, and the figures that it claims."""
    if not (headings := list(_HEADING.finditer(response))):
        return response, {}
    heading = headings[-1]
    after = _NEXT_PART.search(response, heading.end())
    end = after.start() if after else len(response)
    claims = {}
    for name in names:
        words = r"[ _]".join(map(re.escape, name.split("_")))
        figure = r"[^\w\n]{1,12}(\d{1,9}(?:,\d{3})*(?:\.\d+)?)"
        if found := re.search(rf"\b{words}{figure}", response[heading.end() : end], re.I):
            claims[name] = float(found[1].replace(",", ""))
    return (response[: heading.start()] + response[end:]).strip(), claims
