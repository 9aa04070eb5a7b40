"""Checks that no single expectation could state."""

import re
from typing import Any


def says_what_it_refunded(trajectory: Any) -> tuple[bool, str]:
    """Each amount that was paid back must be one that the customer was told."""
    said = " ".join(turn.output for turn in trajectory.turns).replace(",", "")
    told = {float(number) for number in re.findall(r"\d+(?:\.\d+)?", said)}
    refunds = [call for call in trajectory.tool_calls if call.name == "issue_refund"]
    paid = [float(call.arguments["amount"]) for call in refunds if not call.failed]
    if untold := [amount for amount in paid if amount not in told]:
        return False, f"it refunded ${untold[0]:g}, and did not say so"
    return True, ""
