"""The one error type, shared by HTTP answers, failed files and the client."""

import errno
from http import HTTPStatus

# Codes are public and stable. One that is not listed describes bad input, and answers 400.
_STATUSES = {
    "unauthorized": HTTPStatus.UNAUTHORIZED,
    "forbidden": HTTPStatus.FORBIDDEN,
    "collection_not_found": HTTPStatus.NOT_FOUND,
    "image_not_found": HTTPStatus.NOT_FOUND,
    "part_not_found": HTTPStatus.NOT_FOUND,
    "job_not_found": HTTPStatus.NOT_FOUND,
    "key_not_found": HTTPStatus.NOT_FOUND,
    "group_not_found": HTTPStatus.NOT_FOUND,
    "collection_exists": HTTPStatus.CONFLICT,
    "job_closed": HTTPStatus.CONFLICT,
    "model_not_ready": HTTPStatus.CONFLICT,
    "picture_changed": HTTPStatus.CONFLICT,
    "collection_changing": HTTPStatus.CONFLICT,
    "not_duplicates": HTTPStatus.CONFLICT,
    "no_labels": HTTPStatus.CONFLICT,
    "too_large": HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    "overloaded": HTTPStatus.TOO_MANY_REQUESTS,
    "internal_error": HTTPStatus.INTERNAL_SERVER_ERROR,
    "unavailable": HTTPStatus.SERVICE_UNAVAILABLE,
    "no_search_worker": HTTPStatus.SERVICE_UNAVAILABLE,
    "storage_full": HTTPStatus.SERVICE_UNAVAILABLE,
    "rebuild_needed": HTTPStatus.SERVICE_UNAVAILABLE,
    "wrong_bucket": HTTPStatus.SERVICE_UNAVAILABLE,
    "unsafe_redis": HTTPStatus.SERVICE_UNAVAILABLE,
    "newer_format": HTTPStatus.CONFLICT,
}


class LookalikeError(Exception):
    """A failure with a stable `code`, and a `message` that names its cause."""

    def __init__(self, code: str, message: str, status: int | None = None) -> None:
        super().__init__(code, message, status)
        self.code = code
        self.message = message
        self.status = status or int(_STATUSES.get(code, HTTPStatus.BAD_REQUEST))

    def __str__(self) -> str:
        return self.message

    @property
    def temporary(self) -> bool:
        """Whether the same request may succeed later, with nothing changed by its sender."""
        return self.status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)

    @property
    def needs_operator(self) -> bool:
        """Whether the service is halted until somebody mends its stores."""
        return self.code in ("rebuild_needed", "wrong_bucket", "unsafe_redis")


def too_large(found: str, limit: str) -> LookalikeError:
    return LookalikeError("too_large", f"{found}, and the limit is {limit}.")


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
