"""The client's methods for exporting a collection as plain files."""

import hashlib
import json
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from lookalike.api.errors import LookalikeError
from lookalike.api.ids import normal_id
from lookalike.client.connection import route
from lookalike.client.export_folder import MANIFEST, NOTE, VECTORS, ExportNote, Paths, read_rows
from lookalike.client.inputs import FilePath, plain
from lookalike.client.known_folders import has_bytes_of
from lookalike.client.parallel import in_order
from lookalike.client.parts import image_route
from lookalike.client.pictures import PictureMethods
from lookalike.client.vectors import vector_ids, write_vectors
from lookalike.schemas import Filter, Image, Page, Vector
from lookalike.sources.descriptions import as_xmp, is_own_xmp

_THREADS = 4
_PARTIAL = ".lookalike-partial-"


@dataclass
class Exported:
    """How many originals were written, how many were there already, and why others are not."""

    written: int = 0
    unchanged: int = 0
    failed: dict[str, LookalikeError] = field(default_factory=dict)

    @property
    def total(self) -> int:
        return self.written + self.unchanged + len(self.failed)


class ExportMethods(PictureMethods):
    def export(
        self,
        collection: str,
        folder: FilePath,
        *,
        filter: Filter | None = None,
        vectors: bool = False,
        on_progress: Callable[[Exported], None] | None = None,
    ) -> Exported:
        """Write the originals under their ids, and a manifest. `add` reads the folder back.

        `folder` is new, empty, or an earlier export of this collection, which is then brought up
        to date, and keeps what this export leaves out. A file that cannot be had fails alone.
        """
        self._connection.send("GET", route("collections", collection))
        root, done = Path(folder).resolve(), Exported()
        note = _open_export(root, collection)
        rows = read_rows(root, note)
        paths, left_out = Paths(root, rows, note.renamed), set(rows)

        def save(placed: tuple[Image, str]) -> tuple[Image, str, bool | LookalikeError]:
            try:
                written = self._save_original(collection, *placed, root)
                _save_sidecar(*placed, root)
                return *placed, written
            except LookalikeError as error:
                if error.temporary or error.code == "collection_not_found":
                    raise
                return *placed, error

        # An id becomes a path, so it is checked here too, whatever the service says.
        images = self.images(collection, filter=filter)
        placed = ((image, paths.take(normal_id(image.id))) for image in images)
        for image, path, outcome in in_order(save, placed, _THREADS):
            if isinstance(outcome, LookalikeError):
                done.failed[image.id] = outcome
            else:
                done.written += outcome
                done.unchanged += not outcome
                source = image.model_dump(include={"label_source"}, exclude_none=True)
                rows[image.id] = {"label": image.label, **image.metadata, **source}
            left_out.discard(image.id)
            if path != image.id:
                note.renamed[path] = image.id
            if note.id_column in image.metadata:
                note.id_column = f"id-{secrets.token_hex(4)}"
            if on_progress:
                on_progress(done)
        with _atomic_file(root, MANIFEST) as manifest:
            for image_id in sorted(rows):
                row = {note.id_column: image_id, **rows[image_id]}
                manifest.write(json.dumps(row, ensure_ascii=False).encode() + b"\n")
        _write_note(root, note)
        if vectors:
            # All are fetched anew, since those of an earlier export may be another model's.
            found = self.vectors(collection, filter=None if left_out else filter)
            _save_vectors(root, (v for v in found if v.id in rows or v.id in done.failed))
        return done

    def vectors(self, collection: str, *, filter: Filter | None = None) -> Iterator[Vector]:
        """The vector of each part of each file, in order of id."""
        text = json.dumps(plain(filter)) if filter else None
        path = route("collections", collection, "vectors")
        return self._connection.pages(Page[Vector], path, filter=text)

    def _save_original(self, collection: str, image: Image, path: str, root: Path) -> bool:
        """Whether it had to be written."""
        if has_bytes_of(root / path, image):
            return False
        address = image_route(collection, "originals", image.id)
        digest = hashlib.sha256()
        with _atomic_file(root, path) as file, self._connection.download(address) as chunks:
            for chunk in chunks:
                digest.update(chunk)
                file.write(chunk)
            if digest.hexdigest() != image.sha256:
                raise LookalikeError("image_changed", "It changed meanwhile. Export again.")
        return True


def _open_export(root: Path, collection: str) -> ExportNote:
    """Accepts only an empty folder or this collection's export, so as to replace no other file."""
    root.mkdir(parents=True, exist_ok=True)
    for leftover in root.glob(f"{_PARTIAL}*"):
        leftover.unlink()
    note = ExportNote.of(root)
    if note.collection != collection if note else any(root.iterdir()):
        message = f"{root} is neither empty nor an export of {collection}. Name another folder."
        raise LookalikeError("folder_in_use", message)
    note = note or ExportNote(collection=collection)
    _write_note(root, note)
    return note


def _save_sidecar(image: Image, path: str, root: Path) -> None:
    """The original lacks what its sidecars said. One that another program has saved stays."""
    try:
        is_wanted = is_own_xmp((root / f"{path}.xmp").read_bytes())
    except OSError:
        is_wanted = bool(image.sidecars)
    if is_wanted:
        with _atomic_file(root, f"{path}.xmp") as file:
            file.write(as_xmp(image.file))


def _save_vectors(root: Path, vectors: Iterator[Vector]) -> None:
    """An earlier file is set aside if it has pictures that the collection no longer does.

    Its rows cannot join the new ones: they may be another model's, or look vectors of that time.
    """
    earlier = root / VECTORS
    with _atomic_file(root, VECTORS) as file:
        ids = write_vectors(file, vectors)
        if earlier.exists() and not vector_ids(earlier) <= ids:
            earlier.rename(earlier.with_stem(f"{earlier.stem}-{earlier.stat().st_mtime_ns}"))


def _write_note(root: Path, note: ExportNote) -> None:
    with _atomic_file(root, NOTE) as file:
        file.write(note.model_dump_json(indent=2).encode())


@contextmanager
def _atomic_file(root: Path, path: str) -> Iterator[IO[bytes]]:
    """A file that takes its name only once all of it is on the disk."""
    target, partial = root / path, root / f"{_PARTIAL}{secrets.token_hex(8)}"
    if not target.parent.resolve().is_relative_to(root):
        raise LookalikeError("unwritable_file", f"A link leads {path} out of {root}.")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            partial.replace(target)
        except OSError as error:
            message = f"{path} cannot be written: {error.strerror}."
            raise LookalikeError("unwritable_file", message) from error
    finally:
        partial.unlink(missing_ok=True)
