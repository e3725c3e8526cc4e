"""Reading request bodies."""

import io
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from typing import IO, Any, TypeVar, cast

from flask import Request, request
from pydantic import BaseModel, TypeAdapter, ValidationError

from lookalike.api.errors import LookalikeError
from lookalike.fields.conditions import compile_filter
from lookalike.schemas import Filter, ManifestOptions
from lookalike.sources.manifests import Row, read_manifest
from lookalike.sources.spool import Spool
from lookalike_gateway.context import store

M = TypeVar("M", bound=BaseModel)

_FILTER = TypeAdapter(Filter)


class SpoolingRequest(Request):
    """Puts all files of an upload in one spool. Werkzeug would hold each in memory, or open."""

    @cached_property
    def _spool(self) -> Spool:
        return Spool()

    def _get_file_stream(self, *_: Any, **__: Any) -> IO[bytes]:
        return self._spool.next_file()

    def close(self) -> None:
        super().close()
        if "_spool" in vars(self):
            self._spool.close()


def refuse_unknown(
    query: type[BaseModel], form: type[BaseModel] | None, *, reads_body: bool
) -> None:
    """Refuse parameters that the route lacks: ignoring a misspelt one would give a wrong answer.

    A `form`'s fields may also stand in the URL. A route that reads a body checks that itself.
    """
    fields = query.model_fields | (form.model_fields if form and not request.is_json else {})
    known = [field.alias or name for name, field in fields.items()]
    for name in request.args.keys() - known:
        hint = f"It takes {', '.join(known)}." if known else "It takes none."
        raise LookalikeError("invalid_request", f"The URL has no parameter {name!r}. {hint}")
    if not reads_body and request.get_data().strip() not in (b"", b"{}"):
        raise LookalikeError("invalid_request", "This route takes no body.")


def json_body(model: type[M]) -> M:
    return model.model_validate_json(request.get_data() or b"{}")


def form_fields(parts: Collection[str]) -> dict[str, Any]:
    """The text fields that are filled in, from the form or the URL, once the files are checked."""
    for name in request.files.keys() - set(parts):
        expected = ", ".join(f"`{part}`" for part in parts)
        raise LookalikeError("invalid_request", f"A file is sent as `{name}`; use {expected}.")
    for name in request.form.keys() & set(parts):
        raise LookalikeError("invalid_request", f"`{name}` must be a file, with a file name.")
    return {name: value for name, value in request.values.items() if value}


def parse_filter(text: str | None) -> Filter | None:
    try:
        conditions = _FILTER.validate_json(text) if text else None
    except ValidationError:
        example = '{"label": "cat"}'
        raise LookalikeError(
            "invalid_filter", f"A filter is a JSON object, like {example}."
        ) from None
    compile_filter(conditions)
    return conditions


def manifest_rows(
    file: IO[bytes],
    name: str,
    options: ManifestOptions,
    explain: Callable[[str], object] = lambda _: None,
) -> Iterator[Row]:
    limit = store().settings.max_manifest_bytes
    buffered = io.BufferedReader(cast(Any, check_size(file, limit, name)))
    how = options.model_dump(include=set(ManifestOptions.model_fields))
    return read_manifest(buffered, name, explain=explain, max_bytes=limit, **how)


def check_size(file: IO[bytes], limit: int, name: str) -> IO[bytes]:
    size = file.seek(0, io.SEEK_END)
    if size > limit:
        raise LookalikeError("too_large", f"{name} has {size:,} bytes; the limit is {limit:,}.")
    file.seek(0)
    return file
