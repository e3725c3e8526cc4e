"""One real stack serves every test that does not break it. Others start a `Stack` of their own.

Its collections have an embedding model, as they do by default, though a tiny one.
"""

import uuid
from collections.abc import Iterator

import pytest

from lookalike import Client
from tests import tiny_model
from tests.stack import Stack


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--seed", type=int, default=0, help="Chooses the model test's histories.")


@pytest.fixture(scope="session")
def stack(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Stack]:
    # Whatever folder a test names, only the tests' own files can be indexed in place.
    home, own = tmp_path_factory.mktemp("home"), tmp_path_factory.getbasetemp()
    model = tiny_model.write_model(tmp_path_factory.mktemp("model"))
    with Stack(home, source_roots=own, embedding_model=model) as running:
        yield running


@pytest.fixture(scope="session")
def client(stack: Stack) -> Iterator[Client]:
    with stack.client() as connected:
        yield connected


@pytest.fixture
def collection() -> str:
    """A name that no collection has."""
    return f"test-{uuid.uuid4().hex[:12]}"
