"""Queries, which the search pool answers."""

import re
import time
from typing import IO, Any, TypeVar
from unicodedata import normalize

from flask import Response, g, request

from lookalike.api.errors import LookalikeError
from lookalike.schemas import (
    ClassifyRequest,
    DiscoveredGroup,
    Image,
    Page,
    Part,
    SearchAnswer,
    SearchRequest,
    SegmentAnswer,
    SegmentRequest,
)
from lookalike.service.settings import MB
from lookalike.sources.spreadsheets import split_names
from lookalike.storage.files.fields import FieldStore
from lookalike.storage.search.queries import GroupsRequest
from lookalike.storage.work.measurements import observe
from lookalike_gateway.context import ask_about, collection_store, relayed, store
from lookalike_gateway.guard import require_scope
from lookalike_gateway.parsing import check_size, form_fields, json_body, parse_filter
from lookalike_gateway.routing import COLLECTION, FILE, CollectionPath, CountedPaging, Routes

R = TypeVar("R", SearchRequest, SegmentRequest, ClassifyRequest)

routes = Routes("search")

_MAX_TEXT_LENGTH = 1000
IMAGE = {"image": FILE | {"description": "The query picture."}}


class GroupPath(CollectionPath):
    group: str


@routes(
    f"POST {COLLECTION}/search",
    "search",
    SearchAnswer,
    json=SearchRequest,
    form=SearchRequest,
    parts=IMAGE,
)
def search(path: CollectionPath) -> SearchAnswer:
    """Search with an uploaded or a stored picture, with a text, or with both."""
    asked, picture, name = picture_query(SearchRequest)
    _check(asked)
    if asked.mode == "words" and (picture or asked.id):
        raise LookalikeError("invalid_request", "mode=words takes a `text`, and no picture.")
    if asked.text is not None:
        asked = _with_clean_text(asked, asked.text, has_picture=bool(picture or asked.id))
    warnings = []
    if asked.filter or asked.group_by:
        fields = FieldStore(collection_store(path.collection))
        warnings = fields.check(asked.filter, group_by=asked.group_by)
    holder = asked.from_ or path.collection
    require_scope(holder)
    from_uid = collection_store(holder).uid if asked.from_ else None
    found = ask_about(path.collection, picture, name=name, search=asked, from_uid=from_uid)
    seconds = time.monotonic() - g.started
    observe(store(), "query", asked.mode, seconds)
    answer = SearchAnswer.model_validate_json(found)
    return answer.model_copy(update={"took_ms": round(1000 * seconds, 1), "warnings": warnings})


@routes(
    f"POST {COLLECTION}/segment",
    "search",
    SegmentAnswer,
    json=SegmentRequest,
    form=SegmentRequest,
    parts=IMAGE,
)
def segment(path: CollectionPath) -> Response:
    """The objects of a picture, most prominent first."""
    asked, picture, name = picture_query(SegmentRequest)
    return relayed(ask_about(path.collection, picture, name=name, segment=asked))


@routes(f"GET {COLLECTION}/groups", "search", Page[DiscoveredGroup])
def list_groups(path: CollectionPath, query: CountedPaging) -> Response:
    """List the discovered groups, largest first."""
    asked = GroupsRequest(cursor=int(query.cursor or 0), limit=query.limit)
    return relayed(ask_about(path.collection, groups=asked))


@routes(f"GET {COLLECTION}/groups/<group>/images", "search", Page[Image])
def list_members(path: GroupPath, query: CountedPaging) -> Page[Image]:
    """List the members of a discovered group."""
    asked = GroupsRequest(group=path.group, cursor=int(query.cursor or 0), limit=query.limit)
    return Page[Image].model_validate_json(ask_about(path.collection, groups=asked))


def picture_query(model: type[R]) -> tuple[R, IO[bytes] | None, str]:
    """The request's fields, with its picture and that picture's name if it has one."""
    limit, picture, name = store().settings.max_query_bytes, None, ""
    if request.is_json:
        asked = json_body(model)
    else:
        if request.mimetype == "multipart/form-data":
            request.max_content_length = limit + MB
        asked = model.model_validate(_parse_form_values(form_fields(["image"])))
        for upload in request.files.getlist("image"):
            name = (upload.filename or "")[:200]
            picture = check_size(upload.stream, limit, name)
    pictures = len(request.files.getlist("image")) + bool(asked.id)
    if pictures > 1 or not (pictures or getattr(asked, "text", None) is not None):
        other = ", or a `text`" if model is SearchRequest else ""
        message = f"Give one query: an `image` file or a stored `id`{other}."
        raise LookalikeError("invalid_request", message)
    return asked.model_copy(update={"id": asked.id and normalize("NFC", asked.id)}), picture, name


def _parse_form_values(fields: dict[str, Any]) -> dict[str, Any]:
    """A form has only text, where JSON has lists and objects."""
    if "box" in fields:
        fields["box"] = re.split(r"[,\s]+", ",".join(request.values.getlist("box")).strip("[]() "))
    if "classes" in fields:
        names = request.values.getlist("classes")
        fields["classes"] = names if len(names) > 1 else split_names(names[0])
    if "filter" in fields:
        fields["filter"] = parse_filter(fields["filter"])
    if "part" in fields:
        fields["part"] = Part.model_validate_json(fields["part"])
    return fields | {
        key: request.values.getlist(key) for key in ("like", "unlike") if key in fields
    }


def _check(asked: SearchRequest) -> None:
    """Refuse what the mode would have to ignore."""
    if asked.box and min(asked.box[2:]) <= 0:
        raise LookalikeError("invalid_box", "A box is x,y,width,height, with a size above zero.")
    if asked.object is not None and (asked.mode != "object" or asked.box):
        raise LookalikeError(
            "invalid_request", "`object` goes with mode=object, and without `box`."
        )
    if asked.from_ and not asked.id:
        raise LookalikeError("invalid_request", "`from` goes with a stored `id`.")
    if asked.like and asked.mode not in ("auto", "similar"):
        raise LookalikeError("invalid_request", "`like` goes with mode=auto or mode=similar.")


def _with_clean_text(asked: SearchRequest, text: str, *, has_picture: bool) -> SearchRequest:
    """Check and normalise the text. A worker checks the model's lower limit, in tokens."""
    if not text.strip():
        raise LookalikeError("invalid_text", "The text is empty. Say what to look for.")
    if len(text) > _MAX_TEXT_LENGTH:
        message = f"The text is too long: {len(text):,} characters. Describe it in a sentence."
        raise LookalikeError("invalid_text", message)
    if asked.mode not in ("auto", "words", "similar"):
        raise LookalikeError("invalid_request", "`text` goes with mode=auto, words or similar.")
    if (asked.box or asked.part) and not has_picture:
        raise LookalikeError("invalid_request", "`box` and `part` go with a picture.")
    return asked.model_copy(update={"text": normalize("NFC", text)})
