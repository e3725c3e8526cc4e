"""The client: one connection, and the verbs of every subject."""

from typing import Self

from lookalike.client.access import AccessVerbs
from lookalike.client.bin import BinVerbs
from lookalike.client.collections import CollectionVerbs
from lookalike.client.connection import Connection
from lookalike.client.duplicates import DuplicateVerbs
from lookalike.client.exports import ExportVerbs
from lookalike.client.fields import FieldVerbs
from lookalike.client.local import find_service
from lookalike.client.parts import PartVerbs
from lookalike.client.recovery import RecoveryVerbs
from lookalike.client.searches import SearchVerbs
from lookalike.client.sync import SyncVerbs
from lookalike.service.settings import Settings


class Client(
    SearchVerbs,
    FieldVerbs,
    PartVerbs,
    ExportVerbs,
    CollectionVerbs,
    BinVerbs,
    DuplicateVerbs,
    RecoveryVerbs,
    SyncVerbs,
    AccessVerbs,
):
    """Talks to the service at `url`: by default LOOKALIKE_URL, or else the local stack.

    A temporary error is retried for `patience` seconds, and much longer once an `add` or a `wait`
    is under way. Every failure of the service raises LookalikeError. Threads may share a client.
    """

    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, patience: float = 5
    ) -> None:
        self.url, key = find_service(url, api_key, Settings())
        self._connection = Connection(self.url, key, patience)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()
