import contextlib
import sqlite3

import psycopg
import pytest

from tests.support.services import SUITE_SERVICES, embedded

DATABASES = "sqlite", pytest.param("postgres", marks=pytest.mark.slow)


@pytest.fixture(scope="module", params=DATABASES)
async def stored(request, tmp_path_factory):
    """Services on each kind of database."""
    home, url = tmp_path_factory.mktemp("home"), ""
    if request.param == "postgres":
        url = request.getfixturevalue("postgres").new_database()

    def origins_of_reviews():
        """No RPC shows the reviews of a deleted run."""
        link = psycopg.connect(url) if url else sqlite3.connect(home / "proctor.db")
        with contextlib.closing(link):
            return [origin for (origin,) in link.execute("SELECT origin FROM reviews")]

    async with embedded(home, SUITE_SERVICES, database_url=url) as hosted:
        hosted.origins_of_reviews = origins_of_reviews
        yield hosted
