"""The tables record what happened. The views work out what follows from that."""

import os
import sqlite3
from contextlib import closing, contextmanager

PATH = os.environ.get("LIBRARY_DB", "/tmp/library.db")
SCHEMA = """
CREATE TABLE IF NOT EXISTS members (
    name TEXT PRIMARY KEY
);
CREATE TABLE IF NOT EXISTS items (
    name TEXT PRIMARY KEY,
    kind TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS loans (
    id INTEGER PRIMARY KEY,
    item TEXT NOT NULL REFERENCES items,
    member TEXT NOT NULL REFERENCES members,
    start TEXT NOT NULL,
    due TEXT NOT NULL,
    returned TEXT,
    fee INTEGER
);
CREATE TABLE IF NOT EXISTS payments (
    member TEXT NOT NULL REFERENCES members,
    amount INTEGER NOT NULL
);

CREATE VIEW IF NOT EXISTS open_loans AS
SELECT * FROM loans WHERE returned IS NULL;

CREATE VIEW IF NOT EXISTS accounts AS
SELECT *,
    (SELECT count(*) FROM open_loans WHERE member = name) AS items_out,
    (SELECT coalesce(sum(fee), 0) FROM loans WHERE member = name)
    - (SELECT coalesce(sum(amount), 0) FROM payments WHERE member = name) AS owed
FROM members;

CREATE VIEW IF NOT EXISTS stock AS
SELECT *,
    (SELECT count(*) FROM open_loans WHERE item = name) AS lent,
    (SELECT coalesce(sum(fee), 0) FROM loans WHERE item = name) AS earned
FROM items;
"""


def create():
    with closing(sqlite3.connect(PATH)) as db:
        db.executescript(f"BEGIN; {SCHEMA} COMMIT;")


@contextmanager
def transaction():
    """Commits at the end, or rolls back if there is an exception."""
    with closing(sqlite3.connect(PATH)) as db, db:
        db.row_factory = sqlite3.Row
        db.execute("BEGIN IMMEDIATE")
        yield db


def select(db, table, **equal):
    where = " AND ".join(f"{column} = :{column}" for column in equal) or "TRUE"
    return [dict(row) for row in db.execute(f"SELECT * FROM {table} WHERE {where}", equal)]


def insert(db, table, **values):
    marks = ", ".join(f":{column}" for column in values)
    db.execute(f"INSERT INTO {table} ({', '.join(values)}) VALUES ({marks})", values)
