"""Recognizes a folder that has been uploaded before, so that it keeps its ids and its source.

A source names the place that ids are relative to, without telling the service where that is. Its
first half stands for the machine and the path, and its second for the path alone.
"""

import hashlib
import os
import socket
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path

from lookalike.schemas import Image
from lookalike.sources.folders import as_id

_MOST_LISTED, _MOST_HASHED = 1000, 16


def source_of(base: Path) -> str:
    here, anywhere = (
        hashlib.sha256(os.fsencode(name)).hexdigest()
        for name in (f"{socket.gethostname()}:{base}", base)
    )
    return f"{here[:24]}-{anywhere[:16]}"


class KnownFolders:
    """`names` are what the collection's ids start with, and `stored` lists those with a prefix."""

    def __init__(
        self,
        names: Container[str] = (),
        stored: Callable[[str], Iterable[Image]] = lambda prefix: (),
        *,
        replace: bool = False,
    ) -> None:
        self._names, self._stored, self._replace = names, stored, replace
        self._by_source = cache(self._sample)
        self.source = cache(self._source)

    def place(self, path: Path) -> tuple[str, str]:
        """A path's id and source. Within a folder that was added before, they are as they were."""
        for folder in (path, *path.parents):
            if source := self.source(folder):
                return as_id(str(path.relative_to(folder.parent))), source
        return as_id(path.name), source_of(path.parent)

    def former_sources(self, folder: Path) -> list[str]:
        """With `replace`, the sources that a folder had before it was moved here."""
        found = self._by_source(as_id(folder.name)).items() if self._replace else ()
        return [source for source, images in found if _holds_half(folder, images)]

    def _source(self, folder: Path) -> str | None:
        """If the folder has been added by itself, the source that its pictures have."""
        here, anywhere = source_of(folder.parent).split("-")
        for source, images in self._by_source(as_id(folder.name)).items():
            # Another machine's path may be the same mount, or another person's pictures.
            mounted = source.endswith(f"-{anywhere}") and not self._replace
            if source.startswith(here) or (mounted and _holds_half(folder, images)):
                return source
        return None

    def _sample(self, name: str) -> dict[str, list[Image]]:
        by_source = defaultdict(list)
        for image in islice(self._stored(f"{name}/"), _MOST_LISTED) if name in self._names else ():
            if image.source:
                by_source[image.source].append(image)
        return by_source


def _holds_half(folder: Path, images: list[Image]) -> bool:
    """Whether the folder has the files of at least half of a sample of these pictures."""
    sample, found = images[:: len(images) // _MOST_HASHED + 1], 0
    for image in sample:
        with suppress(OSError):
            found += has_bytes_of(folder / image.id.partition("/")[2], image)
    return 2 * found >= len(sample)


def has_bytes_of(path: Path, image: Image) -> bool:
    if not path.is_file() or path.stat().st_size != image.bytes:
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == image.sha256
