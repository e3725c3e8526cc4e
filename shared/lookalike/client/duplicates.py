"""The client's verbs for duplicates."""

from collections.abc import Iterator

from lookalike.api.errors import LookalikeError
from lookalike.client.connection import route
from lookalike.client.jobs import JobVerbs
from lookalike.schemas import (
    DuplicateGroup,
    DuplicatePage,
    Job,
)


class DuplicateVerbs(JobVerbs):
    def scan_duplicates(self, collection: str, *, wait: bool = True) -> Job:
        return self._start(route("collections", collection, "duplicates"), wait)

    def duplicates(self, collection: str, *, scan: bool = True) -> Iterator[DuplicateGroup]:
        """The groups of duplicates: from a new scan, or else from the latest one."""
        path = route("collections", collection, "duplicates")
        if scan:
            self.scan_duplicates(collection)
        elif not self._connection.call(DuplicatePage, "GET", path, params={"limit": 1}).job:
            raise LookalikeError("not_scanned", f"{collection} has had no scan for duplicates.")
        return self._connection.pages(DuplicatePage, path)
