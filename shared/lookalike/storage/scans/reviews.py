"""A review's findings: keeping them, and listing those that still hold.

They hold neither ids nor labels, but entries and hashes of labels, so no erasure has to touch them.
"""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lookalike.api.errors import LookalikeError
from lookalike.api.names import DEFAULT_MODEL
from lookalike.compute.arrays import Array, bit_mask
from lookalike.schemas import (
    Group,
    Review,
    ReviewItem,
    ReviewKind,
    ReviewPage,
    ReviewRequest,
    ReviewSelection,
)
from lookalike.storage.collections import CollectionStore
from lookalike.storage.files.catalog import Catalog, describe_image
from lookalike.storage.files.edits import labels_given_since, normal_label
from lookalike.storage.files.fields import FieldStore
from lookalike.storage.layout import digest
from lookalike.storage.scans.history import ScanStore, Subject, history, start_scan
from lookalike.storage.search.index import IndexStore
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.jobs import JobStore

FINDING = np.dtype(
    [("entry", "<i8"), ("label", "<i8"), ("suggested", "<i8"), ("confidence", "<f8")]
)


def label_hashes(labels: Iterable[str | None]) -> Array:
    """0 stands for none."""
    return np.array([int(digest(each)[:15], 16) if each else 0 for each in labels], np.int64)


def start_review(collection: CollectionStore, asked: ReviewRequest) -> JobStore:
    """What is sure to fail is refused at once."""
    FieldStore(collection).check(asked.filter)
    home, labels = collection.state().record, Catalog(collection).examples()
    if asked.kind != "outliers" and not (asked.classes or labels):
        raise no_labels(home.name)
    if not home.settings.embedding_model and set(asked.classes) - labels.keys():
        raise no_model_for_names(home.name)
    return start_scan(collection, Subject(kind=asked.kind), asked)


def no_labels(collection: str) -> LookalikeError:
    message = (
        f"{collection} has learned no labels. Label a few pictures, which takes some seconds to "
        "count, or name the classes. The labels that a model gave do not count."
    )
    return LookalikeError("no_labels", message)


def no_model_for_names(collection: str) -> LookalikeError:
    message = (
        f"{collection} has no embedding model, so it cannot read the names of classes. Label an "
        f"example of each, or run `lookalike collections {collection} --set "
        f"embedding_model={DEFAULT_MODEL}`."
    )
    return LookalikeError("no_embedding_model", message, 409)


def add_findings(tx: Transaction, scan: ScanStore, findings: Array) -> None:
    tx.do("RPUSH", scan.key("findings"), base64.b64encode(findings.tobytes()).decode())


@dataclass(frozen=True)
class Findings:
    """Those of a complete review."""

    collection: CollectionStore
    review: Review

    @classmethod
    def latest(cls, collection: CollectionStore, kind: ReviewKind) -> "Findings | None":
        scan = history(collection.store.reader, collection, Subject(kind=kind)).complete
        if not (scan and scan.review):
            return None
        return cls(collection, Review(**dict(scan.review), job=scan.job, began_at=scan.began))

    @classmethod
    def named(cls, collection: CollectionStore, kind: ReviewKind, job: str | None) -> "Findings":
        found = cls.latest(collection, kind)
        if found is None or job not in (None, found.review.job):
            why = "Another review has replaced that one" if found else "There is no such review"
            raise LookalikeError("review_not_found", f"{why}. Review the collection again.", 409)
        return found

    @cached_property
    def names(self) -> dict[int, str]:
        """By hash, all that can be suggested. A label that has gone out of use no longer can."""
        names = [*self._labels, *self.review.classes]
        return dict(zip(label_hashes(names).tolist(), names, strict=True))

    def select(self, asked: ReviewSelection) -> Array:
        """The most certain first. Edits do not change this list, so a position in it holds."""
        key = ScanStore(self.collection, self.review.job).key("findings")
        chunks = self.collection.store.redis("LRANGE", key, 0, -1)
        found = np.frombuffer(b"".join(map(base64.b64decode, chunks)), FINDING)
        found = found[found["confidence"] >= (asked.min_confidence or 0)]
        if asked.suggested is not None:
            found = found[found["suggested"] == label_hashes([normal_label(asked.suggested)])]
        return found[np.lexsort((found["entry"], -found["confidence"]))]

    def holding(self, found: Array) -> Array:
        """A mask of those whose picture is still there, with a label that nobody has touched."""
        entries, labels = found["entry"], self._labels
        live = bit_mask(IndexStore(self.collection).snapshot().live)
        numbers = FieldStore(self.collection).numbered("label", labels, entries)
        return np.asarray(
            np.isin(entries, np.flatnonzero(live))
            & (label_hashes([*labels, None])[numbers] == found["label"])
            & ~np.isin(entries, labels_given_since(self.collection, self.review.began_at))
            & np.isin(found["suggested"], [0, *self.names])
        )

    @cached_property
    def _labels(self) -> Sequence[str]:
        return list(Catalog(self.collection).labels())


def list_findings(
    collection: CollectionStore, asked: ReviewSelection, start: int, limit: int
) -> ReviewPage:
    latest = history(collection.store.reader, collection, Subject(kind=asked.kind)).latest
    job = latest.job if latest else None
    if not (findings := Findings.latest(collection, asked.kind)):
        return ReviewPage(items=[], review=None, job=job)
    found, names, home = findings.select(asked), findings.names, collection.state().record
    holding = np.flatnonzero(findings.holding(found))
    rest = holding[holding >= start]
    page = found[rest[:limit]]
    pictures = Catalog(collection).by_entry(page["entry"].tolist())
    items = []
    for entry, _, suggested, confidence in page.tolist():
        if entry in pictures:
            image = describe_image(home, *pictures[entry])
            shown = {"suggested": names.get(suggested), "confidence": confidence}
            items.append(ReviewItem(id=image.id, label=image.label, image=image, **shown))
    counts = zip(*np.unique(found["suggested"][holding], return_counts=True), strict=True)
    suggestions = [Group(name=names[each], images=count) for each, count in counts if each]
    return ReviewPage(
        items=items,
        next_cursor=str(rest[limit]) if len(rest) > limit else None,
        review=findings.review,
        job=job,
        total=len(holding),
        suggestions=sorted(suggestions, key=lambda each: (-each.images, each.name)),
    )
