"""Reading a manifest file, whose rows the client joins to pictures before it sends them."""

from collections.abc import Callable
from pathlib import Path

from lookalike.client.inputs import FilePath
from lookalike.sources.joining import Rows
from lookalike.sources.manifests import read_manifest


def read_rows(
    manifest: FilePath,
    id_column: str,
    locale: str | None = None,
    explain: Callable[[str], object] = lambda _: None,
) -> Rows:
    path = Path(manifest)
    with path.open("rb") as file:
        rows = read_manifest(file, path.name, id_column=id_column, locale=locale, explain=explain)
        return {row.id: row.fields for row in rows}
