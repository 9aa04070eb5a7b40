"""Reads shared expenses from standard input, and prints each member's balance."""

import sys
from collections import Counter

from entries import changes_of
from money import format_amount


def main():
    balances = Counter()
    status = 0
    for number, line in enumerate(sys.stdin, start=1):
        if not line.strip():
            continue
        try:
            for member, cents in changes_of(line):
                balances[member] += cents
        except ValueError:
            print(f"line {number}: invalid", file=sys.stderr)
            status = 1
    for member, cents in sorted(balances.items()):
        print(member, format_amount(cents))
    return status


if __name__ == "__main__":
    sys.exit(main())
