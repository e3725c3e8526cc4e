"""A look at what an `add` would send, without sending it: for totals, manifests and pruning."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from lookalike.client.files import Addable, FoundFile, Scope, Walk


@dataclass(frozen=True)
class Survey:
    ids: set[str]
    """Of the files that would be offered to the service."""
    bytes: int
    skipped: Counter[str]
    """How many files, for each reason."""
    failed: list[FoundFile]
    repeated: list[FoundFile]
    """Files whose id an earlier file has. They fail unless they have its bytes too."""
    covered: list[Scope]
    unseen: list[Scope]

    @property
    def total(self) -> int:
        return len(self.ids) + self.skipped.total() + len(self.failed) + len(self.repeated)

    def gone(self, stored_ids: Callable[[str], Iterable[str]]) -> tuple[list[str], list[str]]:
        """The stored pictures whose files are gone, and those whose files could not be looked for.

        `stored_ids` lists the collection's ids from one source.
        """
        present = {entry.id for entry in self.failed}
        covered, unseen = set(self.covered), set(self.unseen)
        gone: list[str] = []
        unknown: list[str] = []
        for source in sorted({scope.source for scope in covered if scope.source}):
            for image_id in stored_ids(source):
                if image_id in self.ids or image_id in present:
                    continue
                ends = [0, *(at + 1 for at, letter in enumerate(image_id) if letter == "/")]
                above = {Scope(source, image_id[:end]) for end in ends}
                if above & covered:
                    # An archive that is too broken to be recognised is now a plain file.
                    hidden = any(image_id[: end - 1] in self.ids for end in ends[1:])
                    (unknown if hidden or above & unseen else gone).append(image_id)
        return gone, unknown


def survey(pictures: Iterable[Addable]) -> Survey:
    walk = Walk(pictures)
    ids: set[str] = set()
    size, skipped, failed, repeated = 0, Counter[str](), [], []
    for entry in walk:
        if entry.skipped:
            skipped[entry.skipped] += 1
        elif entry.error:
            failed.append(entry)
        elif entry.id in ids:
            repeated.append(entry)
        else:
            ids.add(entry.id)
            size += entry.size
    return Survey(ids, size, skipped, failed, repeated, walk.covered, walk.unseen)
