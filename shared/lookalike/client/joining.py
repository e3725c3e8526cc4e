"""Joins a manifest's rows to pictures. Spreadsheets often leave out a file's leading folders."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from lookalike.client.inputs import FilePath
from lookalike.schemas import Metadata
from lookalike.sources.manifests import read_manifest

Rows = Mapping[str, Metadata]
"""The label and metadata that each row gives, by the name in its id column."""


@dataclass(frozen=True)
class Join:
    """Where each row goes. Every row's name is in exactly one of the last four."""

    rows: Rows = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    """The id of a file that is being added."""
    stored: Mapping[str, str] = field(default_factory=dict)
    """The id of a picture that the collection holds."""
    ambiguous: Mapping[str, str] = field(default_factory=dict)
    """Why the row could not be given to one picture."""
    unmatched: Collection[str] = ()

    def fields_by_id(self) -> dict[str, Metadata]:
        """Unmatched rows keep their names, so that the service reports them."""
        ids = {**self.files, **self.stored} | {name: name for name in self.unmatched}
        return {image_id: self.rows[name] for name, image_id in ids.items()}


def read_rows(manifest: FilePath, id_column: str) -> Rows:
    path = Path(manifest)
    with path.open("rb") as file:
        return {row.id: row.fields for row in read_manifest(file, path.name, id_column=id_column)}


def join(rows: Rows, file_ids: Iterable[str], stored_ids: Iterable[str]) -> Join:
    """Files come first. `stored_ids` is read only if some row names none of them."""
    files, ambiguous = _match(rows, file_ids)
    rest = [name for name in rows if name not in files and name not in ambiguous]
    taken = set(files.values())
    stored, unsure = _match(rest, (i for i in stored_ids if i not in taken)) if rest else ({}, {})
    unmatched = [name for name in rest if name not in stored and name not in unsure]
    return Join(rows, files, stored, ambiguous | unsure, unmatched)


def _match(names: Iterable[str], ids: Iterable[str]) -> tuple[dict[str, str], dict[str, str]]:
    """The id that each name is, or else is the end of; and why some names have no single id."""
    spellings = defaultdict(list)
    for name in names:
        spellings[_with_slashes(name)].append(name)
    fitting: dict[str, list[str]] = defaultdict(list)
    for image_id in ids:
        parts = _with_slashes(image_id).split("/")
        for start in range(len(parts)):
            for name in spellings.get("/".join(parts[start:]), ()):
                fitting[name].append(image_id)

    fitting = {name: [name] if name in found else sorted(found) for name, found in fitting.items()}
    claims = Counter(found[0] for found in fitting.values() if len(found) == 1)
    matched, ambiguous = {}, {}
    for name, (first, *others) in fitting.items():
        if others:
            ambiguous[name] = (
                f"The row fits {len(others) + 1:,} files, such as {first!r} and {others[0]!r}. "
                "Write its folder too."
            )
        elif claims[first] > 1 and name != first:
            ambiguous[name] = f"Another row names {first!r} too. Keep one of them."
        else:
            matched[name] = first
    return matched, ambiguous


def _with_slashes(name: str) -> str:
    # A spreadsheet that was filled in on Windows has backslashes between folders.
    return name.replace("\\", "/")
