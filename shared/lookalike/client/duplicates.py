"""The client's methods for duplicates and copies."""

import warnings
from collections.abc import Iterator

from lookalike.api.errors import LookalikeError
from lookalike.client.connection import body, given, route
from lookalike.client.inputs import GivenPicture, as_upload
from lookalike.client.jobs import JobMethods
from lookalike.schemas import (
    Comparison,
    DuplicateGroup,
    DuplicatePage,
    Job,
    Resolution,
    ResolveAllRequest,
    ResolveRequest,
    ScanKind,
    ScanRequest,
)


class ScanWarning(UserWarning):
    """The groups may not be all that there are: their scan is not the latest, or is out of date."""


class DuplicateMethods(JobMethods):
    def compare(self, a: GivenPicture, b: GivenPicture) -> Comparison:
        """Whether two pictures are duplicates or match. They need be in no collection."""
        with as_upload(a) as first, as_upload(b) as second:
            files = {"a": first, "b": second}
            return self._connection.call(Comparison, "POST", route("compare"), files=files)

    def scan_duplicates(
        self,
        collection: str,
        *,
        kind: ScanKind | None = None,
        against: str | None = None,
        wait: bool = True,
    ) -> Job:
        fields = body(ScanRequest, **given(kind=kind, against=against))
        return self._start_job("POST", _path(collection), wait, json=fields)

    def duplicates(
        self,
        collection: str,
        *,
        scan: bool = True,
        kind: ScanKind | None = None,
        against: str | None = None,
    ) -> Iterator[DuplicateGroup]:
        """The groups of a new scan, or else of the latest complete one.

        Only a scan that is up to date can say that there are none. Any other raises `not_scanned`
        if it has no groups, and gives a ScanWarning with those that it has.
        """
        if scan:
            self.scan_duplicates(collection, kind=kind, against=against)
        path, params = _path(collection), given(kind=kind, against=against, limit=1)
        first = self._connection.call(DuplicatePage, "GET", path, params=params)
        if first.notice and not first.items:
            message = f"{collection} has no groups so far, which does not mean none. {first.notice}"
            raise LookalikeError("not_scanned", message)
        if first.notice:
            warnings.warn(first.notice, ScanWarning, stacklevel=2)
        return self._connection.pages(DuplicatePage, path, kind=kind, against=against)

    def resolve_duplicates(
        self, collection: str, group: DuplicateGroup, *, dry_run: bool = False
    ) -> Resolution:
        """Keep a group's first picture and bin the rest, unless any has changed since."""
        keep, *remove = ({"id": image.id, "sha256": image.sha256} for image in group.images)
        conflicts = [conflict.model_dump() for conflict in group.conflicts]
        fields = body(
            ResolveRequest, keep=keep, remove=remove, conflicts=conflicts, dry_run=dry_run
        )
        return self._connection.call(Resolution, "POST", _path(collection, "resolve"), json=fields)

    def complete_scan(self, collection: str) -> str | None:
        """The job of the scan whose groups of duplicates are listed now."""
        page = self._connection.call(DuplicatePage, "GET", _path(collection), params={"limit": 1})
        return page.scan

    def resolve_all_duplicates(self, collection: str, scan: Job | str, *, wait: bool = True) -> Job:
        """Bin every spare of this scan about which there is no doubt, as one job."""
        fields = body(ResolveAllRequest, scan=scan if isinstance(scan, str) else scan.id)
        return self._start_job("POST", _path(collection, "resolve-all"), wait, json=fields)


def _path(collection: str, *parts: str) -> str:
    return route("collections", collection, "duplicates", *parts)
