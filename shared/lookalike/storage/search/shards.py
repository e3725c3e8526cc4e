"""Which shards are running, and a lookup's way to them and back through the broker."""

import secrets
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from lookalike.api.errors import LookalikeError
from lookalike.schemas import Error
from lookalike.service.shares import WHOLE, Share
from lookalike.storage.servers.store import Store

# What a shard's heartbeat says after its share: whether it has fetched its rows yet.
READY, FETCHING = "ready", "fetching"


@dataclass(frozen=True)
class Layout:
    """The workers that serve one way of splitting the index, by name, each with its shard."""

    shards: int
    workers: dict[str, int]

    @property
    def present(self) -> list[int]:
        return sorted(set(self.workers.values()))

    @property
    def missing(self) -> list[int]:
        return sorted(set(range(1, self.shards + 1)) - set(self.workers.values()))

    def require_all(self) -> None:
        if self.missing:
            named = ", ".join(str(Share(number, self.shards)) for number in self.missing)
            raise LookalikeError("shard_down", f"No search worker runs shard {named}.", 503)


class Question(BaseModel):
    """A lookup, without its arguments."""

    id: str = ""
    uid: str
    lookup: str
    selection: str
    components: set[int]
    """Of the generation that it is about."""
    draft: bool


class _Heading(BaseModel):
    """The first line of a shard's reply."""

    shard: int
    error: Error | None = None
    status: int | None = None


def is_sharded(store: Store) -> bool:
    """A search worker knows. Any other process goes by what the search workers last said."""
    if store.settings.shard:
        return Share.parse(store.settings.shard) != WHOLE
    return store.broker.shard_count() > 1


def shard_counts(store: Store) -> set[int]:
    """The numbers of shards that running workers go by."""
    shares = [Share.parse(text) for text, _ in store.broker.workers("shard").values()]
    return {store.broker.shard_count(), *(share.shards for share in shares)}


def current_layout(store: Store) -> Layout:
    """While the number of shards is being changed there are two. The more complete one serves."""
    workers: dict[int, dict[str, int]] = defaultdict(dict)
    ready: dict[int, set[int]] = defaultdict(set)
    for name, (text, state) in store.broker.workers("shard").items():
        share = Share.parse(text)
        workers[share.shards][name] = share.number
        ready[share.shards] |= {share.number} if state == READY else set()

    def merit(layout: Layout) -> tuple[float, float, int]:
        count = layout.shards
        return len(layout.present) / count, len(ready[count]) / count, count

    layouts = [Layout(*each) for each in workers.items()]
    return max(layouts, key=merit) if layouts else Layout(store.broker.shard_count(), {})


def ask_shards(
    store: Store, layout: Layout, numbers: Sequence[int], question: Question, arguments: bytes
) -> list[bytes]:
    """The answers of these shards, in their order. Any replica of a shard may give its answer."""
    question = question.model_copy(update={"id": secrets.token_hex(12)})
    seconds, answers = store.settings.query_seconds, dict[int, bytes]()
    store.broker.leave_parcel(question.id, arguments, seconds)
    for number in numbers:
        queue = Share(number, layout.shards).name
        store.queues.ask(question.model_dump_json(), expires=seconds, queue=queue)
    deadline = time.monotonic() + seconds
    while len(answers) < len(numbers):
        if message := store.broker.await_reply(question.id, 1):
            line, _, content = message.partition(b"\n")
            heading = _Heading.model_validate_json(line)
            if heading.error:
                raise LookalikeError(heading.error.code, heading.error.message, heading.status)
            answers[heading.shard] = content
        elif layout.workers.keys() - store.broker.workers("shard").keys():
            raise index_changed()
        elif time.monotonic() > deadline:
            raise LookalikeError("unavailable", f"A shard did not answer in {seconds:g} seconds.")
    store.broker.take_parcel(question.id)
    return [answers[number] for number in numbers]


def arguments_of(store: Store, question: Question) -> bytes:
    if (arguments := store.broker.read_parcel(question.id)) is None:
        raise index_changed()
    return arguments


def send_answer(store: Store, question: Question, share: Share, answer: bytes) -> None:
    _send(store, question, _Heading(shard=share.number), answer)


def send_error(store: Store, question: Question, share: Share, error: LookalikeError) -> None:
    cause = Error(code=error.code, message=error.message)
    _send(store, question, _Heading(shard=share.number, error=cause, status=error.status))


def _send(store: Store, question: Question, heading: _Heading, content: bytes = b"") -> None:
    store.broker.reply(question.id, heading.model_dump_json().encode() + b"\n" + content)


def index_changed() -> LookalikeError:
    """The gateway sends a query again that ends with this."""
    return LookalikeError("index_changed", "The index or its shards changed meanwhile.", 503)
