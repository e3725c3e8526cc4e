"""What a manifest would do, for a sender that cannot read or join it by itself."""

import json
from collections.abc import Collection, Iterable

from lookalike.api.errors import LookalikeError
from lookalike.schemas import ManifestPreview, PreviewRow
from lookalike.sources.joining import Join, join
from lookalike.sources.manifests import Row

MAX_ROWS, MAX_CHARACTERS = 100_000, 32_000_000


def preview(
    rows: Iterable[Row], files: Collection[str], stored: Iterable[str], notes: list[str]
) -> ManifestPreview:
    kept, size = list[Row](), 0
    for row in rows:
        kept.append(row)
        size += len(row.id) + len(json.dumps(row.fields, ensure_ascii=False))
        if len(kept) > MAX_ROWS or size > MAX_CHARACTERS:
            raise LookalikeError(
                "too_large",
                f"A preview is limited to {MAX_ROWS:,} rows and {MAX_CHARACTERS:,} characters. "
                "`lookalike add --manifest` takes larger manifests.",
            )
    joined = join({row.id: row.fields for row in kept}, files, stored)
    return ManifestPreview(
        columns=list(dict.fromkeys(name for row in kept for name in row.fields)),
        rows=[_previewed(row, joined) for row in kept],
        notes=notes,
    )


def _previewed(row: Row, joined: Join) -> PreviewRow:
    file, stored = joined.files.get(row.id), joined.stored.get(row.id)
    reason = joined.ambiguous.get(row.id)
    return PreviewRow(
        line=row.line,
        name=row.id,
        id=file or stored,
        joins="file" if file else "stored" if stored else "ambiguous" if reason else "nothing",
        reason=reason,
        fields=row.fields,
    )
