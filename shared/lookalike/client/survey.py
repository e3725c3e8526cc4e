"""A look at what an `add` would send, without sending it: for totals, manifests and pruning."""

import hashlib
import io
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import cast

from lookalike.api.errors import LookalikeError
from lookalike.client.files import Addable, FoundFile, Walk
from lookalike.client.known_folders import KnownFolders
from lookalike.schemas import ChangeKind
from lookalike.sources.changes import Difference, FolderComparison, HeldFile
from lookalike.sources.folders import ListedFile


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

    @property
    def ids(self) -> set[str]:
        return set(self.sizes)

    @property
    def bytes(self) -> int:
        return sum(self.sizes.values())

    @property
    def total(self) -> int:
        return len(self.sizes) + self.skipped.total() + len(self.failed) + len(self.repeated)

    def differences(self, held: Mapping[str, HeldFile], *, verify: bool) -> list[Difference]:
        """An upload has no stamp, so every file that is `held` has changed, unless verified."""
        files = (ListedFile(name, "", self.sizes[name]) for name in sorted(self.sizes))
        # An archive that is too broken to be recognised is now a plain file.
        present = [*self.sizes, *(entry.id for entry in self.failed)]
        gaps = self.walk.gaps | {f"{name}/" for name in present}
        with closing(FolderComparison()) as comparison:
            comparison.add("", files, ((name, "") for name in sorted(held)), gaps)
            found = comparison.differences(
                lambda ids: map(held.get, ids), self._digests, verify=verify
            )
            return list(found)

    def _digests(self, files: Iterator[tuple[str, ListedFile]]) -> Iterator[tuple[str, str, str]]:
        """By another walk, since an archive's members can be read only as they go by."""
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

    @property
    def moves(self) -> dict[str, Difference]:
        return {each.file.id: each for each in self.differences if each.kind == "moved"}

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
            files.sizes[entry.id] = entry.size
    return files
