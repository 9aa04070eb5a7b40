"""Amounts of money, held as whole cents."""

import re

MAX_CENTS = 100_000_000


def parse_amount(text):
    if not re.fullmatch(r"[0-9]+(\.[0-9]{1,2})?", text):
        raise ValueError(f"not an amount: {text}")
    whole, _, decimals = text.partition(".")
    cents = int(whole + decimals.ljust(2, "0"))
    if not 0 < cents <= MAX_CENTS:
        raise ValueError(f"out of range: {text}")
    return cents


def format_amount(cents):
    sign = "-" if cents < 0 else ""
    return f"{sign}{abs(cents) // 100}.{abs(cents) % 100:02}"


def split(cents, sharers):
    """Each sharer's share. The shares add up to the amount."""
    shares = {sharer: cents // len(sharers) for sharer in sharers}
    left_over = cents - sum(shares.values())
    for sharer in sharers[:left_over]:
        shares[sharer] += 1
    return shares
