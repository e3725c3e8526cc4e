"""The client's methods for backups and rebuilding."""

import os
import tempfile
from pathlib import Path

from lookalike.api.errors import LookalikeError
from lookalike.client.connection import route
from lookalike.client.inputs import FilePath
from lookalike.client.jobs import JobMethods
from lookalike.schemas import Job, Page
from lookalike.schemas.backups import BackupSummary
from lookalike.sources.backups import check_backup


class RecoveryMethods(JobMethods):
    def backup(self, collection: str, file: FilePath, *, overwrite: bool = False) -> BackupSummary:
        """Save a collection as a tar, which is checked before it takes the name `file`.

        If pictures had to be passed over, this raises `incomplete_backup`. The rest is saved even
        so, though never in the place of another file.
        """
        target = Path(file)
        if os.path.lexists(target) and not overwrite:
            raise _exists(target)
        path = route("collections", collection, "backup")
        descriptor, name = tempfile.mkstemp(".partial", f"{target.name}.", target.parent)
        try:
            with os.fdopen(descriptor, "w+b") as saved, self._connection.download(path) as chunks:
                saved.writelines(chunks)
                saved.seek(0)
                summary = check_backup(saved) or BackupSummary()
                os.fsync(saved)
            if summary.passed_over and os.path.lexists(target):
                target = Path(name).with_suffix(".incomplete")
            elif os.path.lexists(target) and not overwrite:
                raise _exists(target)
            Path(name).replace(target)
        finally:
            Path(name).unlink(missing_ok=True)
        if summary.passed_over:
            causes = "".join(f"\n  {fault.message}" for fault in summary.faults)
            raise LookalikeError(
                "incomplete_backup",
                f"{summary.passed_over:,} of the pictures could not be read. The other "
                f"{summary.images:,} are saved in {target}.{causes}",
            )
        return summary

    def restore(self, collection: str, file: FilePath, *, wait: bool = True) -> Job:
        """Load a backup as `collection`, which must not exist."""
        path = route("collections", collection, "restore")
        headers = {"Content-Type": "application/x-tar"}
        with Path(file).open("rb") as tar:
            return self._start_job(
                "POST", path, wait, content=tar, headers=headers, repeatable=False
            )

    def rebuild(self, *, wait: bool = True) -> list[Job]:
        """Restore Redis from the object store, with one job for each collection."""
        jobs = self._connection.call(Page[Job], "POST", route("rebuild")).items
        return [self.wait(job) for job in jobs] if wait else jobs


def _exists(file: Path) -> LookalikeError:
    return LookalikeError(
        "file_exists", f"{file} exists. Name another file, or ask to overwrite it."
    )
