"""Which files of a folder can be indexed in place, and how one is known again."""

import os
import re
import zlib
from collections.abc import Container

from lookalike.api.errors import LookalikeError
from lookalike.api.ids import normal_id, skip_reason
from lookalike.sources.folders import FolderWalk, ListedFile, as_id, check_size

LINK = "link"

# Told by name, since a sync opens no file that it will not index.
_ARCHIVE = re.compile(r"\.(7z|bz2|dmg|gz|iso|rar|tar|tbz2|tgz|txz|xz|zip|zst)$", re.IGNORECASE)


def walk_in_place(left_out: Container[str] = ()) -> FolderWalk:
    """It follows no link: one leads either outside the folder, or to a file that is listed too."""

    def refusal(file_id: str, path: str, is_link: bool) -> str | None:
        if is_link:
            return LINK
        if path in left_out:
            return "folder that is synced by itself, or is the service's own"
        return "system file" if skip_reason(f"{file_id}/") == "system file" else None

    return FolderWalk(refusal)


def judged(file: ListedFile, max_bytes: int) -> ListedFile:
    """The file, marked as skipped or with an error if it is not to be indexed."""
    if file.skipped or file.error:
        return file
    if reason := skip_reason(file.id):
        return file._replace(skipped=reason)
    if _ARCHIVE.search(file.id):
        return file._replace(skipped="archive")
    try:
        normal_id(file.id)
        check_size(file.size, max_bytes)
    except LookalikeError as error:
        return file._replace(error=error)
    return file


def spelled(stamp: str, path: str) -> str:
    """A stamp that also changes when a path keeps its id in a new spelling: NFC for NFD."""
    return stamp if as_id(path) == path else f"{stamp}/{zlib.crc32(os.fsencode(path))}"


def is_within(path: str, folder: str) -> bool:
    """For two resolved paths, or two s3:// addresses."""
    return f"{path}{os.sep}".startswith(folder.rstrip(os.sep) + os.sep)
