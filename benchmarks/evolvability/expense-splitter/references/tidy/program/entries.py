"""Turns a line into changes of balance, as (member, cents). A bad line raises ValueError."""

import re

from money import parse_amount, split


def parse_member(text):
    if not re.fullmatch(r"[a-z][a-z0-9-]*", text):
        raise ValueError(f"not a member: {text}")
    return text


def parse_sharers(fields):
    sharers = [parse_member(field) for field in fields]
    if not sharers or len(set(sharers)) < len(fields):
        raise ValueError("needs one or more sharers, all different")
    return sharers


def expense(fields):
    payer, amount, *sharers = fields
    cents = parse_amount(amount)
    shares = split(cents, parse_sharers(sharers))
    return [(parse_member(payer), cents), *((member, -share) for member, share in shares.items())]


def refund(fields):
    return [(member, -cents) for member, cents in expense(fields)]


KINDS = {"expense": expense, "refund": refund}


def changes_of(line):
    kind, *fields = line.split()
    if kind not in KINDS:
        raise ValueError(f"unknown kind of line: {kind}")
    return KINDS[kind](fields)
