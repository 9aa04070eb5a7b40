"""Gives the free pages of an SQLite file back to the disk, while other processes use it."""

import sqlite3
import time

_INCREMENTAL = 2
_STEP_PAGES = 2048  # others can write between two steps
_QUICK_BYTES = 64 << 20
_CHECKPOINT_WAIT_MS = 1000  # writers wait while a checkpoint waits for readers
_HAS_LIVE_RUN = "SELECT 1 FROM runs WHERE NOT ended AND lease_expiry > ?"


def prepare(connection: sqlite3.Connection) -> None:
    """Lets a new file shrink in steps. On any other file, the pragma would take the write lock."""
    if not _pragma(connection, "page_count"):
        connection.execute(f"PRAGMA auto_vacuum = {_INCREMENTAL}")


def step(connection: sqlite3.Connection) -> bool:
    """Frees some pages, and returns whether to go on."""
    if _pragma(connection, "auto_vacuum") == _INCREMENTAL:
        # `execute` would free only one page.
        connection.executescript(f"PRAGMA incremental_vacuum({_STEP_PAGES})")
        if _pragma(connection, "freelist_count"):
            return True
    elif _should_rewrite(connection):
        connection.executescript(f"PRAGMA auto_vacuum = {_INCREMENTAL}; VACUUM")
    usual_wait = _pragma(connection, "busy_timeout")
    try:
        connection.execute(f"PRAGMA busy_timeout = {_CHECKPOINT_WAIT_MS}")
        _pragma(connection, "wal_checkpoint(TRUNCATE)")
    finally:
        connection.execute(f"PRAGMA busy_timeout = {usual_wait}")
    return False


def _should_rewrite(connection: sqlite3.Connection) -> bool:
    """A file from an earlier release can shrink in steps only after it has been rewritten once.

    No run can renew its lease meanwhile. So a large file waits until none is going on, and until
    the rewrite would save a quarter of it.
    """
    pages, free = _pragma(connection, "page_count"), _pragma(connection, "freelist_count")
    if (pages - free) * _pragma(connection, "page_size") <= _QUICK_BYTES:
        return True
    return free >= pages / 4 and not connection.execute(_HAS_LIVE_RUN, [time.time()]).fetchall()


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return int(connection.execute(f"PRAGMA {name}").fetchall()[0][0])
