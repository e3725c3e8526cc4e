"""Every failure as the one error object."""

import logging

from flask import Response, g, request
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from lookalike.api.errors import LookalikeError, is_disk_full
from lookalike.schemas import Error, ErrorAnswer
from lookalike.storage.files.bin import with_bins
from lookalike_gateway.context import store

log = logging.getLogger(__name__)

RETRY_SECONDS = 2


def answer(exception: Exception) -> Response:
    error = _explain(exception)
    # What is quoted from the request may hold anything, lone surrogates included.
    message = error.message.encode(errors="backslashreplace").decode()
    body = ErrorAnswer(error=Error(code=error.code, message=message))
    response = Response(body.model_dump_json(), error.status, mimetype="application/json")
    if error.temporary:
        response.headers["Retry-After"] = str(RETRY_SECONDS)
    if error.code == "unauthorized":
        response.headers["WWW-Authenticate"] = "Bearer"
    if isinstance(exception, HTTPException):
        # Such as `Allow` and `Content-Range`.
        response.headers.update([h for h in exception.get_headers() if h[0] != "Content-Type"])
    return response


def _explain(exception: Exception) -> LookalikeError:
    if isinstance(exception, LookalikeError):
        sees_bins = "key" in g and not g.key.is_filtered
        return with_bins(store(), exception, g.key.collections) if sees_bins else exception
    if isinstance(exception, ValidationError):
        faults = (
            f"{'.'.join(map(str, fault['loc'])) or 'The request'}: {fault['msg']}"
            for fault in exception.errors()[:5]
        )
        return LookalikeError("invalid_request", "; ".join(faults))
    if isinstance(exception, RequestEntityTooLarge):
        return LookalikeError(
            "too_large",
            f"The request is past a limit: {request.max_content_length:,} bytes in all, "
            f"{store().settings.max_request_files:,} files, or "
            f"{request.max_form_memory_size:,} bytes in a text field.",
        )
    if isinstance(exception, HTTPException):
        code = exception.name.lower().replace(" ", "_")
        return LookalikeError(code, exception.description or exception.name, exception.code)
    if is_disk_full(exception):
        return LookalikeError("storage_full", "The gateway's temporary folder is full.")
    log.error("The request failed", exc_info=exception, extra={"fields": {"request": g.request_id}})
    return LookalikeError(
        "internal_error", f"The gateway's log has the cause, under {g.request_id}."
    )
