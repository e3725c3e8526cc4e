import pytest

from lookalike.storage.servers.store import Store
from tests.api import Api


@pytest.fixture
def api(stack, collection):
    with Api(stack, collection) as connected:
        yield connected


@pytest.fixture(scope="session")
def store(stack):
    """For looking at what is really stored."""
    return Store(stack.settings)
