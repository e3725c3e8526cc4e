"""The catalog: one record for each image id, in the object store first and then in Redis."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import IO
from urllib.parse import quote, urlencode

from lookalike.api.errors import LookalikeError
from lookalike.api.regions import is_long
from lookalike.fields.summaries import text_counts
from lookalike.schemas import Filter, Image, ImagePage, ImagePart, Metadata
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import (
    Binned,
    CollectionRecord,
    ImageRecord,
    NamedUpload,
    PartRecord,
    Upload,
)
from lookalike.storage.files.bin import Bin
from lookalike.storage.files.fields import FieldStore, Listed, described
from lookalike.storage.files.records import parse_record
from lookalike.storage.files.stamps import Stamps
from lookalike.storage.files.twins import Twins
from lookalike.storage.layout import Name, Place, digest
from lookalike.storage.ledger import Work
from lookalike.storage.servers.blobs import MissingBlobError, in_parallel
from lookalike.storage.servers.connection import pairs
from lookalike.storage.servers.transaction import Reader, Transaction

_PAGE = 500
_SHOWN = {*Image.model_fields.keys() & Upload.model_fields.keys(), "file"} - {"parts"}


@dataclass(frozen=True)
class Revision:
    """A record to write. With a `file` or a `copy_of`, its pending upload is new."""

    id: str
    record: ImageRecord
    file: IO[bytes] | None = None
    """The pending upload's bytes."""
    copy_of: NamedUpload | None = None
    """A picture with the same bytes, whose objects the pending one gets a copy of."""
    binned: Sequence[Binned] = ()
    """The pictures that this record puts in the bin."""


@dataclass(frozen=True)
class Catalog:
    collection: CollectionStore

    def place(self, image_id: str) -> Place:
        return Place(self.collection.uid, "images", digest(image_id))

    def read(self, tx: Transaction, ids: Sequence[str]) -> list[ImageRecord]:
        """An id that was never seen has a blank record."""
        return list(
            map(parse_record, tx.read(self.collection.key("records"), list(map(digest, ids))))
        )

    def peek(self, ids: Sequence[str]) -> list[ImageRecord]:
        return self.by_digest(list(map(digest, ids)))

    def by_digest(self, digests: Sequence[str]) -> list[ImageRecord]:
        """A picture that the asking key may not see has a blank record too."""
        texts = self.collection.store.reader.read(self.collection.key("records"), digests)
        records = list(map(parse_record, texts))
        seen = self.collection.narrow_entries([r.current.number for r in records if r.current])
        return [ImageRecord() if r.current and r.current.number not in seen else r for r in records]

    def describe(self, image_id: str, upload: Upload) -> Image:
        return describe_image(self.collection.state().record, image_id, upload)

    def current(self, image_id: str) -> Upload:
        upload = self.peek([image_id])[0].current
        if upload is None:
            raise image_not_found(image_id)
        return upload

    def living(self, tx: Reader, entries: Sequence[int]) -> dict[int, str]:
        """The digests of those entries that are alive. A transaction holds them so."""
        found = tx.read(self.collection.key("entries"), list(map(str, entries)))
        return {entry: image for entry, image in zip(entries, found, strict=True) if image}

    def digests(self, entries: Sequence[int]) -> dict[int, str]:
        return self.living(self.collection.store.reader, entries)

    def by_entry(self, entries: Sequence[int]) -> dict[int, tuple[str, Upload]]:
        """The id and upload of those entries that are alive, in the order given."""
        living = self.digests(entries)
        return {
            entry: (record.id, record.current)
            for entry, record in zip(living, self.by_digest(list(living.values())), strict=True)
            if record.current and record.current.number == entry
        }

    def write(self, tx: Transaction, revisions: Sequence[Revision], job: str = "") -> None:
        """Number the records and store them. They hold once the transaction commits.

        Numbers are taken after the records were read, so a commit always carries a higher number
        than the record that it replaces, and a rebuild can simply take the highest.
        """
        if not revisions:
            return
        self.read(tx, [revision.id for revision in revisions])
        objects: dict[str, bytes | IO[bytes]] = {}
        copies: dict[str, str] = {}
        numbers = self.collection.numbers(len(revisions), [digest(each.id) for each in revisions])
        for revision, number in zip(revisions, numbers, strict=True):
            record, place = _numbered(revision, number), self.place(revision.id)
            if revision.file:
                objects[place.path(number, "original")] = revision.file
            if revision.copy_of:
                copies |= self._copies(revision, revision.copy_of, number)
            binned = [each.but(number=number) for each in revision.binned]
            objects |= {place.path(b.upload.number, "binned", number): b.dump() for b in binned}
            objects[place.path(number, "record")] = record.dump()
            self.apply(tx, place.image, record, job, binned)
            tx.do("UNMARK", self.collection.key("unsettled"), place.image, number)
        blobs = self.collection.store.blobs
        tx.undo.append(lambda: blobs.remove([*objects, *copies]))

        def copy(path: str) -> None:
            # These are erased only once their entry is gone, and that stops this commit.
            with suppress(MissingBlobError):
                blobs.copy(copies[path], path)

        in_parallel(copy, copies)
        # Records go last: one must never be found without the objects that it names.
        for last in (False, True):
            paths = [path for path in objects if (Name.of(path).kind == "record") == last]
            in_parallel(lambda path: blobs.put(path, objects[path]), paths)

    def _copies(self, revision: Revision, old: NamedUpload, number: int) -> dict[str, str]:
        """The paths of a picture's objects, by the paths of their copies."""
        assert revision.record.pending
        has_bytes = revision.file or revision.record.pending.origin
        unwanted = ("record", "binned", "original") if has_bytes else ("record", "binned")
        stem, place = self.place(old.id).path(old.upload.number, ""), self.place(revision.id)
        paths = (blob.path for blob in self.collection.store.blobs.walk(stem))
        return {
            place.path(number, path.removeprefix(stem)): path
            for path in paths
            if Name.of(path).kind not in unwanted
        }

    def unsettled(self, ids: Sequence[str]) -> set[str]:
        """The ids whose latest write has not committed, and perhaps never will.

        A rebuild would take the record that it left in the object store. So a request that agrees
        with Redis, and would write nothing, must write its record again before it is acknowledged.
        """
        marks = self.collection.store.redis(
            "HMGET", self.collection.key("unsettled"), *map(digest, ids)
        )
        return {image_id for image_id, mark in zip(ids, marks, strict=True) if mark}

    def apply(
        self,
        tx: Transaction,
        image: str,
        record: ImageRecord,
        job: str = "",
        binned: Sequence[Binned] = (),
    ) -> None:
        """Put a record in Redis, and bring everything that is derived from it up to date."""
        collection = self.collection
        collection.check(tx)
        before = parse_record(tx.get(collection.key("records"), image))
        tx.set(collection.key("records"), image, record.model_dump_json(exclude_defaults=True))
        if before.number and (before.number != record.number or before.entries - record.entries):
            collection.lane(Work.ERASE, job).enqueue(tx, [image])
        Stamps(collection).update(tx, before, record)
        Bin(collection).update(tx, before, record, binned)
        old, new = before.current, record.current
        for upload in (new, *(each.upload for each in binned)):
            if upload and upload.first_entry:
                tx.do("RAISE", collection.key("moved"), upload.identity, upload.number)
        if old == new:
            return
        if old:
            self._count(tx, before.id, old, None)
        if new:
            self._count(tx, record.id, new, image)
        if old and not (new and old.number == new.number):
            FieldStore(collection).note(tx, old.number, None)
        if new:
            FieldStore(collection).note(tx, new.number, described(record.id, new))
        if old and _example(old) != _example(new):
            tx.do("HINCRBY", collection.key(), "relabelled", 1)
        collection.changed(tx)

    def set_signal_fields(
        self, tx: Transaction, by_entry: Mapping[int, Mapping[str, Metadata]]
    ) -> None:
        """Add these, and drop those of versions that are no longer in use.

        They are written to Redis alone. A rebuild finds them again, in the signals.
        """
        in_use = self.collection.state().kinds if by_entry else ()
        for entry, image in self.living(tx, list(by_entry)).items():
            record = parse_record(tx.get(self.collection.key("records"), image))
            if current := record.current:
                kept = {kind: f for kind, f in current.signal_fields.items() if kind in in_use}
                current = current.but(signal_fields=kept | dict(by_entry[entry]))
                self.apply(tx, image, record.but(current=current))

    def erase_binned(self, tx: Transaction, pictures: Iterable[Binned], job: str = "") -> int:
        """Returns how many were still in the bin.

        It writes nothing to the bucket, which may be full. The stored record goes on listing their
        entries, and a rebuild passes over those whose objects are gone.
        """
        count = 0
        for binned in pictures:
            (record,) = self.read(tx, [binned.id])
            if binned.upload.number in record.bin:
                after = record.without_binned([binned.upload.number])
                self.apply(tx, digest(binned.id), after, job)
                count += 1
        return count

    def _count(self, tx: Transaction, image_id: str, upload: Upload, image: str | None) -> None:
        """Enter an upload as searchable under the digest `image`, or with none, strike it out."""
        collection, step = self.collection, 1 if image else -1
        tx.set(collection.key("entries"), str(upload.number), image)
        tx.do("SETBIT", collection.key("live"), upload.number, int(bool(image)))
        tx.mark(collection.key("ids"), image_id, listed=bool(image))
        Twins(collection).list_living(tx, upload, listed=bool(image))
        tx.do("HINCRBY", collection.key(), "images", step)
        if upload.label is not None:
            tx.do("TALLY", collection.key("labels"), upload.label, step)
            if upload.label_source:
                tx.do("TALLY", collection.key("model-labels"), upload.label, step)

    def page(
        self,
        conditions: Filter | None,
        source: str | None,
        after: str | None,
        limit: int,
        sort: str | None = None,
    ) -> ImagePage:
        if sort:
            listed = FieldStore(self.collection).select(conditions, after, limit + 1, source, sort)
            found = [(r.id, r.current) for r in self.peek(listed.ids[:limit]) if r.current]
            cursors = listed.cursors
        else:
            found, listed = self.select(conditions, source, after, limit + 1)
            cursors = [image_id for image_id, _ in found]
        home = self.collection.state().record
        items = [describe_image(home, *each) for each in found[:limit]]
        cursor = cursors[limit - 1] if len(cursors) > limit else None
        return ImagePage(
            items=items, next_cursor=cursor, total=listed.total, warnings=listed.warnings
        )

    def select(
        self, conditions: Filter | None, source: str | None, after: str | None, limit: int
    ) -> tuple[list[tuple[str, Upload]], Listed]:
        """Searchable images by id: those that pass a filter, and came from a `source`."""
        if not (conditions or self.collection.key_filter) and source is None:
            found = list(islice(self.walk(after, limit), limit))
            return found, Listed([each for each, _ in found], self.collection.state().images, [])
        listed = FieldStore(self.collection).select(conditions, after, limit, source)
        # By id, so that a picture which is replaced at this moment leaves no gap.
        records = self.peek(listed.ids)
        found = [(record.id, record.current) for record in records if record.current]
        if len(found) < len(records) == limit:
            found += self.select(conditions, source, listed.ids[-1], limit - len(found))[0]
        return found, listed

    def walk(self, after: str | None = None, step: int = _PAGE) -> Iterator[tuple[str, Upload]]:
        redis, key = self.collection.store.redis, self.collection.key("ids")
        while ids := redis("ZRANGE", key, f"({after or ''}", "+", "BYLEX", "LIMIT", 0, step):
            yield from ((record.id, record.current) for record in self.peek(ids) if record.current)
            after = ids[-1]

    def scan(self, cursor: str = "0") -> tuple[str | None, Mapping[str, ImageRecord]]:
        """Some records by digest, queued uploads included, and the cursor to go on from."""
        key = self.collection.key("records")
        cursor, found = self.collection.store.redis("HSCAN", key, cursor, "COUNT", _PAGE)
        records = {image: parse_record(text) for image, text in pairs(found).items()}
        return None if cursor == "0" else cursor, records

    def pages(self) -> Iterator[Mapping[str, ImageRecord]]:
        cursor: str | None = "0"
        while cursor:
            cursor, records = self.scan(cursor)
            yield records

    def refill_fields(self) -> None:
        """Make the filters' columns from the records. It may run beside writers, or run again."""
        fields = FieldStore(self.collection)

        def note(images: Sequence[str], tx: Transaction) -> None:
            for record in map(parse_record, tx.read(self.collection.key("records"), images)):
                if record.current:
                    fields.note(tx, record.current.number, described(record.id, record.current))
            self.collection.changed(tx)

        for records in self.pages():
            self.collection.store.transact(partial(note, list(records)))
        fields.fold()

    def has_labels(self) -> bool:
        if self.collection.key_filter:
            return bool(self.labels())
        return bool(self.collection.store.redis("EXISTS", self.collection.key("labels")))

    def labels(self) -> dict[str, int]:
        if self.collection.key_filter:
            return FieldStore(self.collection).read(lambda table: text_counts(table, "label"))
        found = self.collection.store.redis.fields(self.collection.key("labels"))
        return {label: int(found[label]) for label in sorted(found)}

    def examples(self) -> dict[str, int]:
        """Like `labels`, but without the pictures that a model has labelled."""
        by_model = self.collection.store.redis.fields(self.collection.key("model-labels"))
        counts = {label: n - int(by_model.get(label, 0)) for label, n in self.labels().items()}
        return {label: count for label, count in counts.items() if count > 0}


def _example(upload: Upload | None) -> tuple[int, str] | None:
    """What the classifier can learn from."""
    if upload and upload.label and not upload.label_source:
        return upload.number, upload.label
    return None


def describe_image(home: CollectionRecord, image_id: str, upload: Upload) -> Image:
    thumbnail, preview, original = _urls(home.name, image_id)
    regions = (part for part in upload.parts if part.region)
    if is_long(upload.width, upload.height) and (first := next(regions, None)):
        # All of it would be a strip a few pixels wide.
        thumbnail = describe_part(home.name, image_id, upload, first).thumbnail_url
    return Image(
        id=image_id,
        **{name: getattr(upload, name) for name in _SHOWN},
        signals={k: v for fields in upload.signal_fields.values() for k, v in fields.items()},
        location=home.locate(upload.origin),
        parts=upload.part_count,
        thumbnail_url=thumbnail,
        preview_url=preview,
        original_url=original,
    )


def describe_part(collection: str, image_id: str, upload: Upload, part: PartRecord) -> ImagePart:
    query = f"?{urlencode(part.position.parameters)}" if part.position else ""
    thumbnail, preview, _ = _urls(collection, image_id)
    return ImagePart(
        part=part.position,
        region=part.region,
        width=part.width,
        height=part.height,
        sha256=upload.sha256,
        thumbnail_url=thumbnail + query,
        preview_url=preview + query,
    )


def _urls(collection: str, image_id: str) -> list[str]:
    quoted, routes = quote(image_id), ("thumbnails", "previews", "originals")
    return [f"/v1/collections/{collection}/{route}/{quoted}" for route in routes]


def image_not_found(image_id: str) -> LookalikeError:
    return LookalikeError("image_not_found", f"The collection has no image {image_id}.")


def _numbered(revision: Revision, number: int) -> ImageRecord:
    """Fill in the new number, wherever a 0 stands for it. A record made anew is a deletion."""
    record = revision.record
    current, pending = (
        upload and upload.but(sent=upload.sent or number)
        for upload in (record.current, record.pending)
    )
    if pending and not pending.number:
        pending = pending.but(number=number)
    return record.but(
        number=number,
        cleared=record.cleared or (0 if record.number or record.uploads else number),
        id=revision.id if record.uploads else "",
        current=current,
        pending=pending,
        bin=record.bin | {each.upload.number: number for each in revision.binned},
    )
