"""Checks one stage of the program through its API: check.py STAGE

Tools and books get the same checks, because a program may keep its rules apart for each.
"""

import sys

from client import Library

LOAN = "item member start due"
RENEWED = f"{LOAN} renewals"
FEE = "item member fee"


def add(app, members="", tools="", books=""):
    for name in members.split():
        app.accepts("members", name=name)
    for kind, names in ("tool", tools), ("book", books):
        for name in names.split():
            app.accepts("items", name=name, kind=kind)


def lend(app, items, member, date="2040-03-01"):
    for item in items.split():
        app.accepts("loans", item=item, member=member, date=date)


def base(app):
    for path in "members", "items", "loans":
        app.lists(path, "name")
    add(app, "Ana Ben", tools="Drill Saw", books="Atlas Poems")
    for name in "Ana", " ":
        app.refuses("members", name=name)
    for name, kind in ("Drill", "book"), ("Atlas", "tool"), ("", "tool"), ("Kite", "toy"):
        app.refuses("items", name=name, kind=kind)
    app.refuses("loans", item="Kite", member="Ana", date="2040-03-01")
    app.refuses("loans", item="Drill", member="Zoe", date="2040-03-01")

    lend(app, "Drill Atlas Saw", "Ana")
    app.shows("members", "Ana", items_out=3, owed=0, can_borrow=False)
    app.refuses("loans", item="Poems", member="Ana", date="2040-03-01")
    for item in "Drill", "Atlas":
        app.shows("items", item, available=False)
        app.refuses("loans", item=item, member="Ben", date="2040-03-02")
        app.refuses("returns", item=item, member="Ben", date="2040-03-02")
        app.refuses("returns", item=item, member="Ana", date="2040-02-29")
    app.accepts("returns", item="Saw", member="Ana", date="2040-03-01")
    app.refuses("returns", item="Saw", member="Ana", date="2040-03-02")
    app.shows("members", "Ana", items_out=2, owed=0, can_borrow=True)
    app.lists("overdue?date=2040-03-08", FEE)
    app.lists("overdue?date=2040-03-22", FEE, ("Drill", "Ana", 4900))
    app.lists("overdue?date=2040-03-23", FEE, ("Drill", "Ana", 5200), ("Atlas", "Ana", 25))

    app.accepts("returns", item="Drill", member="Ana", date="2040-03-10")
    app.accepts("returns", item="Atlas", member="Ana", date="2040-03-25")
    app.shows("members", "Ana", items_out=0, owed=1375, can_borrow=False)
    for member, amount in ("Ana", 0), ("Ana", 1376), ("Zoe", 1):
        app.refuses("payments", member=member, amount=amount)
    app.accepts("payments", member="Ana", amount=375)
    app.refuses("loans", item="Poems", member="Ana", date="2040-03-25")
    app.accepts("payments", member="Ana", amount=1)
    lend(app, "Poems", "Ana", "2040-03-25")
    lend(app, "Drill Atlas Saw", "Ben", "2040-12-28")
    app.accepts("returns", item="Drill", member="Ben", date="2040-12-30")
    app.accepts("returns", item="Atlas", member="Ben", date="2040-12-30")

    app.restart()
    app.lists(
        "members", "name items_out owed can_borrow", ("Ana", 1, 999, True), ("Ben", 1, 200, True)
    )
    app.lists(
        "items",
        "name kind available earned",
        ("Drill", "tool", True, 1500),
        ("Saw", "tool", False, 0),
        ("Atlas", "book", True, 75),
        ("Poems", "book", False, 0),
    )
    app.lists(
        "loans",
        LOAN,
        ("Poems", "Ana", "2040-03-25", "2040-04-15"),
        ("Saw", "Ben", "2040-12-28", "2041-01-04"),
    )


def students(app):
    app.accepts("members", name="Ana", plan="student")
    app.accepts("members", name="Ben", plan="standard")
    app.refuses("members", name="Zoe", plan="gold")
    add(app, "Cy", tools="Drill Saw Rake", books="Atlas Poems Tales")
    app.lists("members", "name plan", ("Ana", "student"), ("Ben", "standard"), ("Cy", "standard"))

    lend(app, "Drill Atlas", "Ana")
    lend(app, "Saw Rake Poems", "Ana", "2040-06-01")
    app.shows("members", "Ana", items_out=5, can_borrow=False)
    app.refuses("loans", item="Tales", member="Ana", date="2040-06-01")
    lend(app, "Tales", "Ben")
    app.lists(
        "overdue?date=2040-03-25",
        FEE,
        ("Drill", "Ana", 2900),
        ("Atlas", "Ana", 37),
        ("Tales", "Ben", 75),
    )
    app.accepts("returns", item="Drill", member="Ana", date="2040-03-10")
    app.accepts("returns", item="Atlas", member="Ana", date="2040-03-25")
    app.shows("members", "Ana", items_out=3, owed=687, can_borrow=True)
    app.shows("items", "Drill", earned=650)
    app.shows("items", "Atlas", earned=37)
    app.accepts("payments", member="Ana", amount=87)
    app.shows("members", "Ana", owed=600, can_borrow=True)

    app.restart()
    app.accepts("returns", item="Saw", member="Ana", date="2040-06-09")
    app.shows("members", "Ana", plan="student", owed=1100, can_borrow=False)


def renewals(app):
    add(app, "Ana Ben", tools="Drill Saw", books="Atlas")
    lend(app, "Drill Saw Atlas", "Ana")
    app.refuses("renewals", item="Kite", member="Ana", date="2040-03-02")
    for item, due, late in (
        ("Drill", "2040-03-08", "2040-03-09"),
        ("Atlas", "2040-03-22", "2040-03-23"),
    ):
        app.refuses("renewals", item=item, member="Ben", date=due)
        app.refuses("renewals", item=item, member="Ana", date="2040-02-29")
        app.refuses("renewals", item=item, member="Ana", date=late)
        app.accepts("renewals", item=item, member="Ana", date=due)
        app.accepts("renewals", item=item, member="Ana", date=late)
        app.refuses("renewals", item=item, member="Ana", date=late)

    app.restart()
    app.lists(
        "loans",
        RENEWED,
        ("Drill", "Ana", "2040-03-01", "2040-03-22", 2),
        ("Saw", "Ana", "2040-03-01", "2040-03-08", 0),
        ("Atlas", "Ana", "2040-03-01", "2040-05-03", 2),
    )
    app.shows("members", "Ana", items_out=3, owed=0)
    app.lists("overdue?date=2040-03-22", FEE, ("Saw", "Ana", 4900))
    app.lists("overdue?date=2040-03-23", "fee", (2400,), item="Drill")
    app.lists("overdue?date=2040-05-05", "fee", (50,), item="Atlas")
    app.accepts("returns", item="Drill", member="Ana", date="2040-03-23")
    app.accepts("returns", item="Atlas", member="Ana", date="2040-03-02")
    app.shows("members", "Ana", owed=2400)
    app.accepts("payments", member="Ana", amount=1400)
    app.refuses("renewals", item="Saw", member="Ana", date="2040-03-02")

    lend(app, "Drill Atlas", "Ben", "2040-06-01")
    app.accepts("renewals", item="Atlas", member="Ben", date="2040-06-01")
    app.lists(
        "loans",
        "item due renewals",
        ("Drill", "2040-06-08", 0),
        ("Atlas", "2040-07-13", 1),
        member="Ben",
    )


def waiting_lists(app):
    add(app, "Ana Ben Cy", tools="Drill Saw Rake Hoe", books="Atlas Poems")
    app.accepts("members", name="Dee", plan="student")
    lend(app, "Saw", "Ben")
    app.accepts("returns", item="Saw", member="Ben", date="2040-03-09")  # so Ben cannot borrow
    lend(app, "Saw Rake Hoe", "Dee")
    lend(app, "Drill Atlas", "Ana")
    for item, member in ("Poems", "Cy"), ("Kite", "Cy"), ("Drill", "Zoe"):
        app.refuses("reservations", item=item, member=member)
    for item in "Drill", "Atlas":
        app.accepts("renewals", item=item, member="Ana", date="2040-03-02")
        for member in "Ben", "Dee", "Cy":
            app.accepts("reservations", item=item, member=member)
        for member in "Ana", "Dee":
            app.refuses("reservations", item=item, member=member)
        app.refuses("renewals", item=item, member="Ana", date="2040-03-02")

    app.restart()
    app.shows("items", "Poems", waiting=[])
    for item, due, more in ("Drill", "2040-03-12", True), ("Atlas", "2040-03-26", False):
        app.shows("items", item, waiting=["Ben", "Dee", "Cy"])
        app.accepts("returns", item=item, member="Ana", date="2040-03-05")
        app.shows("items", item, available=False, waiting=["Cy"])
        app.lists("loans", RENEWED, (item, "Dee", "2040-03-05", due, 0), item=item)
        app.shows("members", "Dee", can_borrow=more)
    app.lists(
        "members",
        "name items_out owed",
        ("Ana", 0, 400),
        ("Ben", 0, 1000),
        ("Cy", 0, 0),
        ("Dee", 5, 0),
    )

    app.accepts("reservations", item="Saw", member="Ben")
    app.accepts("returns", item="Saw", member="Dee", date="2040-03-01")
    app.shows("items", "Saw", available=True, waiting=[])


def copies(app):
    add(app, "Ana Ben Cy Dee", tools="Drill", books="Atlas")
    app.refuses("copies", item="Kite", date="2040-03-01")
    for item in "Drill", "Atlas":
        app.shows("items", item, copies=1, on_shelf=1)
        app.accepts("copies", item=item, date="2040-03-01")
        lend(app, item, "Ana")
        app.shows("items", item, copies=2, on_shelf=1, available=True)
        app.refuses("loans", item=item, member="Ana", date="2040-03-02")
        app.refuses("reservations", item=item, member="Cy")
        lend(app, item, "Ben", "2040-03-02")
        app.refuses("loans", item=item, member="Cy", date="2040-03-02")
        app.accepts("renewals", item=item, member="Ben", date="2040-03-03")
        for member in "Ana", "Ben":
            app.refuses("reservations", item=item, member=member)
        for member in "Cy", "Dee":
            app.accepts("reservations", item=item, member=member)
        app.accepts("copies", item=item, date="2040-03-04")
        app.shows("items", item, copies=3, on_shelf=0, available=False, waiting=["Dee"])

    app.restart()
    app.lists(
        "loans",
        RENEWED,
        ("Drill", "Ana", "2040-03-01", "2040-03-08", 0),
        ("Drill", "Ben", "2040-03-02", "2040-03-16", 1),
        ("Drill", "Cy", "2040-03-04", "2040-03-11", 0),
        ("Atlas", "Ana", "2040-03-01", "2040-03-22", 0),
        ("Atlas", "Ben", "2040-03-02", "2040-04-13", 1),
        ("Atlas", "Cy", "2040-03-04", "2040-03-25", 0),
    )
    app.lists("overdue?date=2040-03-12", FEE, ("Drill", "Ana", 1900), ("Drill", "Cy", 1000))
    for item, day, earned in ("Drill", "2040-03-05", 500), ("Atlas", "2040-03-26", 125):
        for member in "Cy", "Ana":
            app.accepts("returns", item=item, member=member, date=day)
        app.shows("items", item, copies=3, on_shelf=1, earned=earned, waiting=[])
        app.lists("loans", "member start", ("Ben", "2040-03-02"), ("Dee", day), item=item)
    app.shows("members", "Dee", items_out=2)


STAGES = {
    "base": base,
    "students": students,
    "renewals": renewals,
    "waiting-lists": waiting_lists,
    "copies": copies,
}

if __name__ == "__main__":
    library = Library()
    try:
        library.start()
        STAGES[sys.argv[1]](library)
    finally:
        library.stop()
