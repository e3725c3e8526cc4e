"""Stored files as rows of the index, one for each part."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from lookalike.api.errors import LookalikeError
from lookalike.index.segments import Encoded, build_segment
from lookalike.retrieval.model import Model
from lookalike.schemas import CollectionSettings, Metadata
from lookalike.signals import Kinds, optional, switched_on
from lookalike.signals.signal import Row, Signal
from lookalike.storage.collections import CollectionStore
from lookalike.storage.documents import Contents
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.search.index import Holding
from lookalike.storage.servers.transaction import Transaction
from lookalike_workers.files.extracts import Extraction, or_error
from lookalike_workers.files.stored import StoredUpload
from lookalike_workers.mirror.stored_arrays import save_segment
from lookalike_workers.signals.running import Runner

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EncodedFile:
    contents: Contents
    rows: list[Encoded]
    fields: dict[str, Metadata]
    """By a signal's version, what it gives filters."""
    parts_with: Counter[Signal[Any]]

    def has(self, signal: Signal[Any]) -> bool:
        return self.parts_with[signal] == len(self.contents.parts)


def encode_files(
    uploads: Sequence[StoredUpload],
    runner: Runner,
    model: Model | None,
    *,
    only: Signal[Any] | None = None,
    mend: bool = False,
) -> dict[int, EncodedFile | LookalikeError]:
    """One turn's work, by entry. A file that is left out needs another turn.

    Without a `model` the signals are only computed, and there are no rows.
    """
    signals = {s: kind for s, kind in switched_on(runner.settings).items() if only in (None, s)}
    extraction = Extraction(runner, signals, mend=mend)

    def encode(upload: StoredUpload, contents: Contents) -> EncodedFile:
        file = EncodedFile(contents, [], {}, Counter())
        if model:
            for values in extraction.values(upload, contents):
                _add_row(file, signals, Row(values, model))
        return file

    return {
        upload.number: or_error(partial(encode, upload, found))
        if isinstance(found, Contents)
        else found
        for upload, found in zip(uploads, extraction.complete(uploads), strict=True)
        if found is not None
    }


def _add_row(file: EncodedFile, signals: Kinds, row: Row) -> None:
    shares = []
    for signal, kind in signals.items():
        if (value := row.values.get((signal.source or signal).name)) is None:
            continue
        try:
            fields = {} if file.rows else signal.fields(value)
            shares.append(signal.encode(value, row))
        except Exception:
            if signal.is_essential:
                raise
            log.exception("The %s of a picture cannot be encoded", signal.name)
            continue
        if fields:
            file.fields[kind] = {f"{signal.name}.{name}": each for name, each in fields.items()}
        file.parts_with[signal] += 1
    file.rows.append(Encoded.join(*shares))


def save_rows(
    tx: Transaction,
    collection: CollectionStore,
    encoder: int,
    settings: CollectionSettings,
    files: Mapping[int, EncodedFile],
    *,
    only: Signal[Any] | None = None,
) -> None:
    """Add the rows of living files to the index, with all that follows from them."""
    if not files:
        return
    held: dict[str, str] = {}
    for signal, kind in optional(settings).items():
        if only in (None, signal):
            collection.coverage(encoder, kind).mark(
                tx, {e: f.has(signal) for e, f in files.items()}
            )
            held |= {signal.name: kind} if any(f.parts_with[signal] for f in files.values()) else {}
    segment = build_segment({entry: file.rows for entry, file in files.items()})
    save_segment(
        tx, collection, Holding(encoder=encoder, signals=held, is_backfill=bool(only)), segment
    )
    Catalog(collection).set_signal_fields(
        tx, {e: file.fields for e, file in files.items() if file.fields}
    )
