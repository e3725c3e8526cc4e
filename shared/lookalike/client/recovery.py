"""The client's verbs for backups and rebuilding."""

from contextlib import closing
from pathlib import Path

import httpx

from lookalike.client.connection import route
from lookalike.client.inputs import FilePath
from lookalike.client.jobs import JobVerbs
from lookalike.schemas import (
    Job,
    Page,
)


class RecoveryVerbs(JobVerbs):
    def backup(self, collection: str, file: FilePath) -> None:
        """Save a collection as a tar. `file` appears only once all of it has arrived."""
        partial = Path(f"{file}.partial")
        path = route("collections", collection, "backup")
        try:
            with (
                closing(self._connection.send("GET", path, stream=True)) as response,
                partial.open("wb") as saved,
            ):
                saved.writelines(response.iter_bytes())
            partial.replace(file)
        except httpx.RequestError as error:
            raise self._connection.lost(error) from error
        finally:
            partial.unlink(missing_ok=True)

    def restore(self, collection: str, file: FilePath, *, wait: bool = True) -> Job:
        """Load a backup as `collection`, which must not exist."""
        with Path(file).open("rb") as archive:
            job = self._connection.call(
                Job,
                "POST",
                route("collections", collection, "restore"),
                content=archive,
                headers={"Content-Type": "application/x-tar"},
                repeatable=False,
            )
        return self._finish(job, wait)

    def rebuild(self, *, wait: bool = True) -> list[Job]:
        """Restore Redis from the object store, with one job for each collection."""
        jobs = self._connection.call(Page[Job], "POST", route("rebuild")).items
        return [self._finish(job, wait) for job in jobs]
