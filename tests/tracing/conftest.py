import pytest

from tests.support.collector import collecting


@pytest.fixture
def collector():
    with collecting() as server:
        yield server


@pytest.fixture
def traced(collector, monkeypatch):
    """A collector, which this process and the commands that it starts will use."""
    for name, value in collector.variables().items():
        monkeypatch.setenv(name, value)
    return collector
