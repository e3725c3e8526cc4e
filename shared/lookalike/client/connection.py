"""HTTP with retries, where every failure becomes a LookalikeError."""

import io
import random
import re
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from lookalike.api.errors import LookalikeError
from lookalike.client.inputs import plain
from lookalike.schemas import ErrorAnswer, FilterWarning, Page, Request

Model = TypeVar("Model", bound=BaseModel)

OUTAGE_SECONDS = 600
"""How long a `patient` request is retried while the service is down or overloaded."""
PAGE_SIZE = 1000
_TIMEOUT = httpx.Timeout(300, connect=5)
_PROXY_FAILURES = (HTTPStatus.BAD_GATEWAY, HTTPStatus.GATEWAY_TIMEOUT)


class Connection:
    def __init__(self, url: str, key: str | None, patience: float) -> None:
        self.url = url
        self._patience = patience
        self._answered = False
        if key and not re.fullmatch(r"[!-~]+( +[!-~]+)*", key):
            raise LookalikeError("unauthorized", "The API key holds characters that no key has.")
        try:
            base = httpx.URL(url)
        except httpx.InvalidURL:
            base = httpx.URL()
        if base.scheme not in ("http", "https") or not base.host:
            raise LookalikeError("invalid_setting", f"{url!r} is not an http:// or https:// URL.")
        local = base.scheme == "http" and base.host in ("127.0.0.1", "::1", "localhost")
        self._http = httpx.Client(
            base_url=base,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=_TIMEOUT,
            # A proxy from the environment could not reach this machine, and would see the key.
            trust_env=not local,
            # Plain HTTP has no use for the certificate store, which is slow to load.
            verify=not local,
        )

    def close(self) -> None:
        self._http.close()

    def call(self, model: type[Model], method: str, path: str, **options: Any) -> Model:
        return self.parse(model, self.send(method, path, **options))

    def pages(self, page: type[Page[Model]], path: str, **query: object) -> Iterator[Model]:
        params = given(**query, limit=PAGE_SIZE)
        while True:
            found = self.call(page, "GET", path, params=params)
            yield from found.items
            if not found.next_cursor:
                return
            params["cursor"] = found.next_cursor

    @contextmanager
    def download(self, path: str) -> Iterator[Iterator[bytes]]:
        """An answer that may be too large for memory, in chunks."""
        with closing(self.send("GET", path, stream=True)) as response:
            try:
                yield response.iter_bytes()
            except httpx.RequestError as error:
                raise self._no_answer(error) from error

    def parse(self, model: type[Model], response: httpx.Response) -> Model:
        try:
            return model.model_validate_json(response.content)
        except ValidationError:
            raise self._not_lookalike(response) from None

    def send(
        self,
        method: str,
        path: str,
        *,
        patient: bool = False,
        repeatable: bool = True,
        stream: bool = False,
        **options: Any,
    ) -> httpx.Response:
        """Send a request until it succeeds, fails for good, or patience runs out.

        A `patient` request waits out an outage. One that is not `repeatable` would take effect
        twice, so it is sent again only if it surely had none. `options` are httpx's.
        """
        deadline, pause = None, 0.1
        while True:
            try:
                response = self.send_once(method, path, stream=stream, **options)
                if response.is_success:
                    return response
                error = self._error(response)
                # Waiting does not mend what needs an operator, such as a rebuild.
                again = error.temporary and not error.needs_operator
                again |= repeatable and error.status in _PROXY_FAILURES
                asked = response.headers.get("Retry-After", "")
                pause = max(pause, float(asked)) if asked.isdecimal() else pause
            except LookalikeError as failure:
                error = failure
                unsent = isinstance(failure.__cause__, httpx.ConnectError | httpx.ConnectTimeout)
                # A service that has never answered is not restarting: it is off, or misnamed.
                again = self._answered and (repeatable or unsent)
            now = time.monotonic()
            deadline = deadline or now + (OUTAGE_SECONDS if patient else self._patience)
            if not again or now + pause > deadline:
                raise error
            time.sleep(pause * random.uniform(1, 1.25))
            pause = min(2 * pause, 5)

    def send_once(
        self, method: str, path: str, *, stream: bool = False, **options: Any
    ) -> httpx.Response:
        if isinstance(content := options.get("content"), io.IOBase) and content.seekable():
            content.seek(0)
        try:
            request = self._http.build_request(method, path, **options)
        except UnicodeEncodeError:
            raise LookalikeError("invalid_request", "A name is not valid Unicode.") from None
        try:
            response = self._http.send(request, stream=stream)
            if not response.is_success:
                response.read()
        except httpx.RequestError as error:
            raise self._no_answer(error) from error
        self._answered = True
        return response

    def _no_answer(self, error: httpx.RequestError) -> LookalikeError:
        cause = str(error).rstrip(".") or type(error).__name__
        return LookalikeError("unavailable", f"No answer from Lookalike at {self.url}: {cause}.")

    def _error(self, response: httpx.Response) -> LookalikeError:
        try:
            error = ErrorAnswer.model_validate_json(response.content).error
        except ValidationError:
            return self._not_lookalike(response)
        return LookalikeError(error.code, error.message, response.status_code)

    def _not_lookalike(self, response: httpx.Response) -> LookalikeError:
        status = response.status_code
        return LookalikeError(
            "too_large" if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE else "unexpected_answer",
            f"{self.url} gave an answer that is not Lookalike's "
            f"(HTTP {status} {response.reason_phrase}).",
            status,
        )


def route(*parts: str) -> str:
    """The path under /v1 that has these parts, whatever they hold."""
    for part in parts:
        # HTTP clients resolve these, which would turn the request into one for another route.
        if part in ("", ".", ".."):
            raise LookalikeError("invalid_request", f"{part!r} cannot be a name or a part of one.")
    return "/v1/" + "/".join(quote(part, safe="", errors="surrogateescape") for part in parts)


def body(model: type[Request], **fields: object) -> dict[str, Any]:
    """The given fields as JSON values, once `model` has accepted them."""
    try:
        return model.model_validate(plain(fields)).model_dump(mode="json", exclude_unset=True)
    except ValidationError as error:
        problems = (
            ": ".join([*map(str, problem["loc"][:1]), problem["msg"].removeprefix("Value error, ")])
            for problem in error.errors()
        )
        raise LookalikeError("invalid_request", "; ".join(dict.fromkeys(problems)) + ".") from None


def given(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def warn_of(mistakes: Iterable[FilterWarning]) -> None:
    """Give each as a Python warning, at the line that called the client."""
    for mistake in mistakes:
        warnings.warn(mistake.message, stacklevel=3)
