"""The terms of lending. Dates are ISO strings, and money is in cents."""

from datetime import date, timedelta
from typing import NamedTuple


class Terms(NamedTuple):
    days: int
    daily_fee: int
    late_fee: int


TERMS = {"tool": Terms(7, 100, 200), "book": Terms(21, 0, 25)}
MAX_ITEMS = 3
DEBT_LIMIT = 1000


def days_between(first, last):
    return (date.fromisoformat(last) - date.fromisoformat(first)).days


def due_date(item, start):
    return str(date.fromisoformat(start) + timedelta(TERMS[item["kind"]].days))


def fee(item, loan, day):
    terms = TERMS[item["kind"]]
    days_late = max(0, days_between(loan["due"], day))
    return days_between(loan["start"], day) * terms.daily_fee + days_late * terms.late_fee


def can_borrow(member):
    return member["items_out"] < MAX_ITEMS and member["owed"] < DEBT_LIMIT


def is_available(item):
    return item["lent"] == 0
