"""The client's methods for folders that are indexed in place."""

import os
from collections.abc import Iterator

from lookalike.client.connection import body, route
from lookalike.client.inputs import FilePath
from lookalike.client.jobs import JobMethods
from lookalike.schemas import (
    Change,
    ChangeKind,
    FolderRequest,
    Job,
    Page,
    Schedule,
    SyncRequest,
    SyncState,
)


class SyncMethods(JobMethods):
    def add_in_place(
        self,
        collection: str,
        location: FilePath,
        *,
        name: str | None = None,
        labels_from_folders: bool = False,
        replace: bool = False,
        prune: bool = False,
        dry_run: bool = False,
        plan: Job | None = None,
        wait: bool = True,
    ) -> Job:
        """Index a folder that the service can read, or s3://bucket/prefix, storing no original.

        Given the new place of a folder that has been moved or remounted, its pictures stay.
        """
        location = os.fspath(location)
        if not location.startswith("s3://"):
            location = os.path.abspath(location)  # noqa: PTH100  # The service resolves links.
        options = {"labels_from_folders": labels_from_folders, "replace": replace, "prune": prune}
        how = {"dry_run": dry_run, "plan": plan and plan.id}
        request = body(FolderRequest, location=location, name=name, **how, **options)
        path = route("collections", collection, "sync", "folders")
        return self._start_job("POST", path, wait, json=request)

    def sync(
        self,
        collection: str,
        *,
        dry_run: bool = False,
        prune: bool = True,
        readmit: bool = False,
        plan: Job | None = None,
        wait: bool = True,
    ) -> Job:
        """Follow the folders' changes. `readmit` takes back the files that were removed.

        Given an earlier dry run as its `plan`, it makes only the changes that were found then.
        """
        options = {"dry_run": dry_run, "prune": prune, "readmit": readmit}
        request = body(SyncRequest, **options, plan=plan and plan.id)
        path = route("collections", collection, "sync")
        return self._start_job("POST", path, wait, json=request)

    def changes(self, job: Job, kind: ChangeKind) -> Iterator[Change]:
        """What a sync has found of one kind, by id."""
        return self._connection.pages(Page[Change], route("jobs", job.id, "changes"), kind=kind)

    def folders(self, collection: str) -> SyncState:
        return self._connection.call(SyncState, "GET", route("collections", collection, "sync"))

    def schedule_sync(self, collection: str, every_seconds: int | None) -> SyncState:
        request = body(Schedule, every_seconds=every_seconds)
        path = route("collections", collection, "sync")
        return self._connection.call(SyncState, "PUT", path, json=request)

    def remove_folder(self, collection: str, name: str, *, wait: bool = True) -> Job:
        """Drop a folder, and move its pictures to the bin. Its files are not touched."""
        path = route("collections", collection, "sync", "folders", name)
        return self._start_job("DELETE", path, wait, repeatable=False)
