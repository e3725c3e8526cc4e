"""A look at what an `add` would send, without sending it: for totals, manifests and pruning."""

import hashlib
import io
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, cast

from lookalike.api.errors import LookalikeError
from lookalike.client.files import Addable, FoundFile, Walk
from lookalike.client.known_folders import KnownFolders
from lookalike.schemas import ChangeKind, DeclaredFile, Image, Sidecar
from lookalike.sources.changes import (
    FOREIGN,
    STRAY,
    Difference,
    FolderComparison,
    HeldFile,
    Readers,
)
from lookalike.sources.folders import ListedFile


class Held(NamedTuple):
    """What the collection has under an id."""

    file: HeldFile
    flag: str
    sidecars: tuple[Sidecar, ...] = ()

    @classmethod
    def of(cls, image: Image, *, is_own: bool) -> "Held":
        file = HeldFile(image.bytes, image.sha256, added=image.created_at.timestamp())
        return cls(
            file, FOREIGN if not is_own else STRAY if image.stray else "", tuple(image.sidecars)
        )

    def is_updated_by(self, found: tuple[Sidecar, ...] | None) -> bool:
        """Whether an `add` that finds these sidecars changes what is stored."""
        if found is None or (not found and self.flag == FOREIGN):
            return False
        return Sidecar.replacing(self.sidecars, found) != self.sidecars


@dataclass(frozen=True)
class Survey:
    walk: Walk
    sizes: dict[str, int]
    """By id, of the files that would be offered to the service."""
    skipped: Counter[str]
    """How many files, for each reason."""
    failed: list[FoundFile]
    repeated: list[FoundFile]
    """Files whose id an earlier file has. They fail unless they have its bytes too."""
    sidecars: dict[str, Callable[[], tuple[Sidecar, ...] | None]] = field(default_factory=dict)

    @property
    def ids(self) -> set[str]:
        return set(self.sizes)

    @property
    def present(self) -> list[str]:
        """The ids of the files that would be offered, and of those that would fail."""
        return [*self.sizes, *(entry.id for entry in self.failed)]

    @property
    def total(self) -> int:
        return len(self.sizes) + self.skipped.total() + len(self.failed) + len(self.repeated)

    def plan(self, held: Mapping[str, Held], *, prune: bool, verify: bool) -> "UploadPlan":
        """Uploads store no file times, so without `verify` every `held` file counts as changed."""
        files = (ListedFile(name, "", self.sizes[name]) for name in sorted(self.sizes))
        # An archive that is too broken to be recognised is now a plain file.
        gaps = self.walk.gaps | {f"{name}/" for name in self.present}
        with closing(FolderComparison()) as comparison:
            comparison.add("", files, ((name, "", held[name].flag) for name in sorted(held)), gaps)
            readers = Readers(lambda ids: (held[name].file for name in ids), self._digests)
            found = list(comparison.differences(readers, verify=verify))
        other = {each.file.id for each in found if each.kind != "unchanged"}
        same = (name for name in self.sidecars if verify and name in held and name not in other)
        updated = [name for name in same if held[name].is_updated_by(self.sidecars[name]())]
        return UploadPlan(self, found, prune, updated)

    def _digests(self, files: Iterator[tuple[str, ListedFile]]) -> Iterator[tuple[str, str, str]]:
        """Walks again, since an archive's members can be read only during a walk."""
        wanted = {file.id for _, file in files}
        for entry in self.walk if wanted else ():
            if entry.open and entry.id in wanted:
                wanted.remove(entry.id)
                with suppress(OSError, LookalikeError), entry.open() as file:
                    digest = hashlib.file_digest(cast(io.BufferedIOBase, file), "sha256")
                    yield "", entry.id, digest.hexdigest()


@dataclass(frozen=True)
class UploadPlan:
    files: Survey
    differences: list[Difference]
    prune: bool
    updated: list[str] = field(default_factory=list)
    """With `verify`, the pictures of which only a sidecar beside them has changed."""

    @cached_property
    def moves(self) -> dict[str, Difference]:
        return {each.file.id: each for each in self.differences if each.kind == "moved"}

    @cached_property
    def strays(self) -> set[str]:
        return {each.file.id for each in self.differences if each.flag == STRAY}

    def keeps_old_id(self, move: Difference) -> bool:
        """The old id stays, unless it is pruned or another file has taken it."""
        return not ((self.prune and move.sure) or move.was in self.files.sizes)

    def to_prune(self) -> list[DeclaredFile]:
        gone = (each for each in self.differences if self.prune and each.kind == "deleted")
        return [DeclaredFile(id=each.file.id, sha256=each.sha256, gone=True) for each in gone]

    def ids(self, kind: ChangeKind) -> list[str]:
        return sorted(each.file.id for each in self.differences if each.kind == kind)


def survey(pictures: Sequence[Addable], known: KnownFolders | None = None) -> Survey:
    files = Survey(Walk(pictures, known=known), {}, Counter(), [], [])
    for entry in files.walk:
        if entry.skipped:
            files.skipped[entry.skipped] += 1
        elif entry.error:
            files.failed.append(entry)
        elif entry.id in files.sizes:
            files.repeated.append(entry)
        else:
            files.sizes[entry.id], files.sidecars[entry.id] = entry.size, entry.sidecars
    return files
