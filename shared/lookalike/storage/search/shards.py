"""Which shards are running, and a lookup's way to them and back through the broker."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from lookalike.api.errors import LookalikeError
from lookalike.service.shares import WHOLE, Share
from lookalike.storage.collections import KeyFilter
from lookalike.storage.servers.calls import Call, call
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


class ShardRequest(Call):
    """A lookup, without its arguments."""

    uid: str
    key_filter: KeyFilter | None = None
    lookup: str
    selection: str
    components: set[int]
    """Of the generation that it is about."""
    draft: bool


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
    store: Store, layout: Layout, numbers: Sequence[int], request: ShardRequest, arguments: bytes
) -> list[bytes]:
    """The answers of these shards, in their order. Any replica of a shard may give its answer."""

    def check() -> None:
        if layout.workers.keys() - store.broker.workers("shard").keys():
            raise index_changed()

    queues = [Share(number, layout.shards).name for number in numbers]
    return call(store, queues, request, arguments, check)


def index_changed() -> LookalikeError:
    """The gateway sends a query again that ends with this."""
    return LookalikeError("index_changed", "The index or its shards changed meanwhile.", 503)
