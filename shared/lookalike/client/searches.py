"""The client's methods for searching."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from typing import IO, Any, Generic

from lookalike.api.errors import LookalikeError
from lookalike.api.names import GroupKind, Mode
from lookalike.client.connection import Model, body, given, route, warn_of
from lookalike.client.files import Addable, FoundFile, Walk
from lookalike.client.inputs import FilePath, GivenPicture, as_upload
from lookalike.client.jobs import JobMethods
from lookalike.client.parallel import in_order
from lookalike.client.parts import GivenExample, GivenPart, named_examples
from lookalike.schemas import (
    Box,
    Filter,
    SearchAnswer,
    SearchRequest,
    SegmentAnswer,
    SegmentRequest,
)
from lookalike.sources.folders import unreadable


@dataclass(frozen=True)
class Searched(Generic[Model]):
    """One of many queries, named as `add` would name it, with its answer or its error."""

    query: str
    answer: Model | None = None
    error: LookalikeError | None = None


class SearchMethods(JobMethods):
    def search(
        self,
        collection: str,
        image: GivenPicture | None = None,
        *,
        id: str | None = None,
        from_: str | None = None,
        part: GivenPart | None = None,
        text: str | None = None,
        mode: Mode = "auto",
        limit: int = 20,
        offset: int | None = None,
        min_score: float | None = None,
        group_by: str | None = None,
        box: Box | None = None,
        object: int | None = None,
        groups: GroupKind | None = None,
        filter: Filter | None = None,
        timeout_ms: int | None = None,
        like: Sequence[GivenExample] = (),
        unlike: Sequence[GivenExample] = (),
        signed: bool = False,
    ) -> SearchAnswer:
        """Search with a path, bytes, an open file, a PIL image or an array, or a stored `id`.

        `text` finds words and meaning, or steers a picture. `group_by` names a field, and
        keeps the best result for each of its values. `signed` gives addresses that need no key.
        `from_` is the collection that holds `id`.
        """
        fields = given(
            id=id, part=part, mode=mode, limit=limit, box=box, object=object, groups=groups
        )
        fields |= given(text=text, filter=filter, timeout_ms=timeout_ms)
        fields |= given(like=named_examples(like), unlike=named_examples(unlike))
        fields |= given(offset=offset, min_score=min_score, group_by=group_by, **{"from": from_})
        path = route("collections", collection, "search") + "?signed=true" * signed
        answer = self._query(SearchAnswer, path, image, body(SearchRequest, **fields))
        warn_of(answer.warnings)
        for result in answer.results:
            result.show_with(partial(self._download, result.thumbnail_url))
        return answer

    def search_many(
        self,
        collection: str,
        pictures: FilePath | Iterable[Addable],
        *,
        threads: int = 4,
        **options: Any,
    ) -> Iterator[Searched[SearchAnswer]]:
        """Search with each of the pictures that `add` would take, several at once, in order.

        `options` are those of `search`. A bad picture fails alone. What would fail every query,
        such as a wrong collection or filter, raises.
        """
        return each_picture(partial(self.search, collection, **options), pictures, threads)

    def segment(
        self,
        collection: str,
        image: GivenPicture | None = None,
        *,
        id: str | None = None,
        part: GivenPart | None = None,
        preview: bool = False,
    ) -> SegmentAnswer:
        """The objects of a picture, numbered as `search(object=...)` takes them."""
        path = route("collections", collection, "segment")
        fields = body(SegmentRequest, **given(id=id, part=part, preview=preview))
        return self._query(SegmentAnswer, path, image, fields)

    def _query(
        self, model: type[Model], path: str, image: GivenPicture | None, fields: dict[str, Any]
    ) -> Model:
        pictures = (image is not None) + ("id" in fields)
        if pictures > 1 or not (pictures or "text" in fields):
            message = "Give either a picture or a stored one's id; or, to search, a text."
            raise LookalikeError("invalid_request", message)
        if image is None:
            return self._connection.call(model, "POST", path, json=fields)
        with as_upload(image) as upload:
            form = form_fields(fields)
            return self._connection.call(model, "POST", path, data=form, files={"image": upload})

    def _download(self, url: str) -> bytes:
        return self._connection.send("GET", "/v1/" + url.partition("/v1/")[2]).content


def each_picture(
    ask: Callable[[GivenPicture], Model], pictures: FilePath | Iterable[Addable], threads: int = 4
) -> Iterator[Searched[Model]]:
    """Ask about each of the pictures that `add` would take. A bad one fails alone."""

    def answered(query: tuple[str, bytes | IO[bytes] | LookalikeError]) -> Searched[Model]:
        name, content = query
        if isinstance(content, LookalikeError):
            return Searched(name, error=content)
        try:
            return Searched(name, ask(content))
        except LookalikeError as error:
            if not _is_about_the_picture(error):
                raise
            return Searched(name, error=error)
        finally:
            if not isinstance(content, bytes):
                content.close()

    pictures = [pictures] if isinstance(pictures, str | os.PathLike) else pictures
    queries = ((file.id, _read(file)) for file in Walk(pictures) if not file.skipped)
    return in_order(answered, queries, threads)


def _read(file: FoundFile) -> bytes | IO[bytes] | LookalikeError:
    """Not left to the threads: an archive's member can be read only until the walk moves on."""
    try:
        return file.error or file.content()
    except OSError as error:
        return unreadable(error)
    except LookalikeError as error:
        return error


def _is_about_the_picture(error: LookalikeError) -> bool:
    if error.status == HTTPStatus.BAD_REQUEST:
        return error.code not in (
            "invalid_request",
            "invalid_filter",
            "unknown_field",
            "invalid_text",
        )
    return error.code in ("too_large", "worker_crashed", "internal_error")


def form_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """A search's fields as a form or a URL spells them."""
    form = dict(fields)
    if "box" in form:
        form["box"] = ",".join(map(str, form["box"]))
    for name in form.keys() & {"filter", "part"}:
        form[name] = json.dumps(form[name])
    for name in form.keys() & {"like", "unlike"}:
        form[name] = [each if isinstance(each, str) else json.dumps(each) for each in form[name]]
    return form
