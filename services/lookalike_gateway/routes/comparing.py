"""Comparing two pictures, which the search pool does."""

import shutil
import time
from tempfile import SpooledTemporaryFile

from flask import g, request

from lookalike.api.errors import LookalikeError
from lookalike.schemas import Comparison, Request
from lookalike.service.settings import MB
from lookalike.storage.search.queries import PairRequest, Query, ask
from lookalike_gateway.context import store
from lookalike_gateway.parsing import check_size, form_fields
from lookalike_gateway.routing import FILE, Routes

routes = Routes("compare")


class CompareRequest(Request):
    pass


@routes("POST /v1/compare", "search", Comparison, form=CompareRequest, parts={"a": FILE, "b": FILE})
def compare() -> Comparison:
    """Say whether two pictures are duplicates or match, with the evidence. Nothing is stored."""
    limit = store().settings.max_query_bytes
    if request.mimetype == "multipart/form-data":
        request.max_content_length = 2 * limit + MB
    CompareRequest.model_validate(form_fields(["a", "b"]))
    if any(len(request.files.getlist(part)) != 1 for part in "ab"):
        raise LookalikeError("invalid_request", "Give two files, as `a` and `b`.")
    names, ends = [(request.files[part].filename or part)[:200] for part in "ab"], []
    with SpooledTemporaryFile(16 * MB) as both:
        for part, name in zip("ab", names, strict=True):
            shutil.copyfileobj(check_size(request.files[part].stream, limit, name), both)
            ends.append(both.tell())
        pair = PairRequest(names=names, first_bytes=ends[0])
        answer = ask(store(), Query(request=g.request_id, uid="", pair=pair), both)
    took = round(1000 * (time.monotonic() - g.started), 1)
    return Comparison.model_validate_json(answer).model_copy(update={"took_ms": took})
