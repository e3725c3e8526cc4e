"""The client's verbs for searching."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lookalike.api.errors import LookalikeError
from lookalike.api.names import GroupKind, Mode
from lookalike.client.connection import Model, body, given, route
from lookalike.client.files import FilePath
from lookalike.client.jobs import JobVerbs
from lookalike.schemas import (
    Box,
    Filter,
    SearchAnswer,
    SearchRequest,
    SegmentAnswer,
    SegmentRequest,
)


class SearchVerbs(JobVerbs):
    def search(
        self,
        collection: str,
        image: FilePath | bytes | None = None,
        *,
        id: str | None = None,
        mode: Mode = "auto",
        limit: int = 20,
        box: Box | None = None,
        object: int | None = None,
        groups: GroupKind | None = None,
        filter: Filter | None = None,
        timeout_ms: int | None = None,
        like: Sequence[str] = (),
        unlike: Sequence[str] = (),
    ) -> SearchAnswer:
        """Search with a file or its bytes, or with the stored picture `id`."""
        fields = given(id=id, mode=mode, limit=limit, box=box, object=object, groups=groups)
        fields |= given(filter=filter, timeout_ms=timeout_ms, like=like, unlike=unlike)
        path = route("collections", collection, "search")
        return self._query(SearchAnswer, path, image, body(SearchRequest, **fields))

    def segment(
        self,
        collection: str,
        image: FilePath | bytes | None = None,
        *,
        id: str | None = None,
        preview: bool = False,
    ) -> SegmentAnswer:
        """The objects of a picture, numbered as `search(object=...)` takes them."""
        path = route("collections", collection, "segment")
        fields = body(SegmentRequest, **given(id=id, preview=preview))
        return self._query(SegmentAnswer, path, image, fields)

    def _query(
        self, model: type[Model], path: str, image: FilePath | bytes | None, fields: dict[str, Any]
    ) -> Model:
        if (image is None) == ("id" not in fields):
            raise LookalikeError("invalid_request", "Give either a picture or a stored one's id.")
        if image is None:
            return self._connection.call(model, "POST", path, json=fields)
        form = form_fields(fields)
        if isinstance(image, bytes):
            files = {"image": ("query", image)}
            return self._connection.call(model, "POST", path, data=form, files=files)
        with Path(image).open("rb") as file:
            name = Path(image).name.encode(errors="replace").decode()
            content = file if file.seekable() else file.read()
            return self._connection.call(
                model, "POST", path, data=form, files={"image": (name, content)}
            )


def form_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """A search's fields as a form or a URL spells them."""
    form = dict(fields)
    if "box" in form:
        form["box"] = ",".join(map(str, form["box"]))
    if "filter" in form:
        form["filter"] = json.dumps(form["filter"])
    return form
