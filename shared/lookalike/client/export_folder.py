"""The folder that `export` writes and `add` reads back. docs/data-sets.md describes it."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath

from pydantic import BaseModel

from lookalike.api.errors import LookalikeError

NOTE, MANIFEST, VECTORS = "lookalike-export.json", "manifest.jsonl", "vectors.npz"
RENAMED = "_renamed"

_RESERVED = {NOTE, MANIFEST, VECTORS, RENAMED}
_MAX_NAME_BYTES = 255
# To Windows, these would start a folder, a drive or a stream, or are not allowed at all.
_NOT_PORTABLE = re.compile(r'[\\:*?"<>|]')


class ExportNote(BaseModel):
    """Marks a folder as an export, whose files' ids are their paths within it."""

    collection: str
    id_column: str = "id"
    """The manifest's column of ids. It is another when the metadata has a field named `id`."""
    renamed: dict[str, str] = {}
    """By path, the ids that could not be paths."""

    @classmethod
    def of(cls, folder: Path) -> "ExportNote | None":
        note = folder / NOTE
        return cls.model_validate_json(note.read_bytes()) if note.is_file() else None


def exported_manifest(paths: Sequence[object], manifest: object) -> tuple[Path, str] | None:
    """The manifest and id column of an export that is being added, unless another is given."""
    if len(paths) != 1 or not isinstance(paths[0], str | os.PathLike):
        return None
    own, note = Path(paths[0], MANIFEST), ExportNote.of(Path(paths[0]))
    named = isinstance(manifest, str | os.PathLike) and Path(manifest).resolve() == own.resolve()
    return (own, note.id_column) if note and own.exists() and (named or manifest is None) else None


def read_rows(folder: Path, note: ExportNote) -> dict[str, dict[str, object]]:
    """The label and metadata of each id in an export's manifest."""
    manifest = folder / MANIFEST
    lines = manifest.read_bytes().splitlines() if manifest.exists() else []
    try:
        return {row.pop(note.id_column): row for row in map(json.loads, filter(bytes.strip, lines))}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        message = f"{manifest} is not as an export wrote it. Move it away, or name another folder."
        raise LookalikeError("folder_in_use", message) from error


class Paths:
    """Gives each id a path of its own within a folder: the id itself wherever that can be."""

    def __init__(
        self, folder: Path, earlier: Iterable[str] = (), renamed: Mapping[str, str] | None = None
    ) -> None:
        """The `earlier` ids keep their paths, which `renamed` gives as the export's note does."""
        self._ignores_case = (folder / NOTE.upper()).exists()
        self._files = set(_RESERVED)
        self._folders: set[str] = set()
        self._earlier = {image_id: path for path, image_id in (renamed or {}).items()}
        self._earlier |= {image_id: self.take(image_id) for image_id in earlier}

    def take(self, image_id: str) -> str:
        if image_id in self._earlier:
            return self._earlier[image_id]
        path = PurePosixPath(image_id.casefold() if self._ignores_case else image_id)
        above = set(map(str, path.parents))
        if (
            str(path) in self._files
            or str(path) in self._folders
            or not above.isdisjoint(self._files)
            or any(len(name.encode()) > _MAX_NAME_BYTES for name in path.parts)
            or (os.name == "nt" and _NOT_PORTABLE.search(image_id))
        ):
            suffix = path.suffix if re.fullmatch(r"\.\w{1,8}", path.suffix) else ""
            return f"{RENAMED}/{hashlib.sha256(image_id.encode()).hexdigest()[:32]}{suffix}"
        self._files.add(str(path))
        self._folders |= above
        return image_id
