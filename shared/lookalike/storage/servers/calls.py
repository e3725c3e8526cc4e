"""One worker's call to others, and their answers, through the broker: to shards, and to models."""

import logging
import secrets
import time
from collections.abc import Callable, Sequence

from pydantic import BaseModel

from lookalike.api.errors import LookalikeError
from lookalike.schemas import Error
from lookalike.storage.servers.store import Store

log = logging.getLogger(__name__)


class Call(BaseModel):
    """What is asked. Its arguments travel beside it, as bytes."""

    id: str = ""


class _Heading(BaseModel):
    """The first line of an answer."""

    queue: str
    error: Error | None = None
    status: int | None = None


def call(
    store: Store, queues: Sequence[str], asked: Call, arguments: bytes, check: Callable[[], None]
) -> list[bytes]:
    """The answer from each queue, in their order. `check` raises if a worker has stopped."""
    asked = asked.model_copy(update={"id": secrets.token_hex(12)})
    seconds, answers = store.settings.query_seconds, dict[str, bytes]()
    store.broker.leave_parcel(asked.id, arguments, seconds)
    for queue in queues:
        store.queues.ask(asked.model_dump_json(), expires=seconds, queue=queue)
    deadline = time.monotonic() + seconds
    while len(answers) < len(queues):
        if message := store.broker.await_reply(asked.id, 1):
            line, _, content = message.partition(b"\n")
            heading = _Heading.model_validate_json(line)
            if heading.error:
                raise LookalikeError(heading.error.code, heading.error.message, heading.status)
            answers[heading.queue] = content
            continue
        check()
        if time.monotonic() > deadline:
            raise LookalikeError("unavailable", f"A worker did not answer in {seconds:g} seconds.")
    store.broker.take_parcel(asked.id)
    return [answers[queue] for queue in queues]


def answer_call(store: Store, asked: Call, queue: str, work: Callable[[bytes], bytes]) -> None:
    """Send what `work` makes of the call's arguments, or why it fails."""
    try:
        if (arguments := store.broker.read_parcel(asked.id)) is None:
            raise LookalikeError("unavailable", "The broker has lost a call. Try again.")
        return _send(store, asked, _Heading(queue=queue), work(arguments))
    except LookalikeError as error:
        return fail_call(store, asked, error)
    except Exception:
        log.exception("A call failed")
        text = f"A worker of {queue} failed. Its log has the cause."
        return fail_call(store, asked, LookalikeError("internal_error", text))


def fail_call(store: Store, asked: Call, error: LookalikeError) -> None:
    _send(store, asked, _Heading(queue="", error=Error.of(error), status=error.status))


def _send(store: Store, asked: Call, heading: _Heading, content: bytes = b"") -> None:
    store.broker.reply(asked.id, heading.model_dump_json().encode() + b"\n" + content)
