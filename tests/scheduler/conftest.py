"""Whatever these tests ask of the scheduler, they ask on both kinds of storage."""

import pytest

from tests.support.services import SUITE_SERVICES, embedded


@pytest.fixture(
    scope="session",
    params=["sqlite-and-folder", pytest.param("postgres-and-s3", marks=pytest.mark.slow)],
)
def new_storage(request):
    """Makes the settings of an empty one."""
    if request.param == "sqlite-and-folder":
        return dict
    postgres, s3 = request.getfixturevalue("postgres"), request.getfixturevalue("s3")
    return lambda: {"database_url": postgres.new_database(), "artifacts_url": s3.new_prefix()}


@pytest.fixture(scope="module")
async def services(tmp_path_factory, site, new_storage):
    home = tmp_path_factory.mktemp("home")
    async with embedded(home, allowed_hosts=(site.url,), **new_storage()) as hosted:
        yield hosted


@pytest.fixture
async def with_models(provider, tmp_path, new_storage):
    async with embedded(tmp_path / "home", SUITE_SERVICES, **new_storage()) as hosted:
        yield hosted
