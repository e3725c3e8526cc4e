"""The half of a sharded search worker that holds its rows, and answers lookups in them.

It has processes of its own. Those that hold a query wait for every shard, so if they also had to
answer, two busy workers would wait for each other.
"""

from functools import partial

from lookalike.index.wire import answer_request
from lookalike.service.shares import Share
from lookalike.storage.collections import CollectionStore
from lookalike.storage.files.filtered import filtered
from lookalike.storage.search.shards import ShardRequest, index_changed
from lookalike.storage.servers.calls import answer_call, fail_call
from lookalike.storage.servers.store import Store
from lookalike_workers.mirror.view import Mirror, Selection, mirror_of_share

# Importing the search pool also makes all its lookups known.
from lookalike_workers.search.warmup import warm_up

__all__ = ["answer", "report_crash", "warm_up"]


def answer(store: Store, worker: str, message: str) -> None:
    request = ShardRequest.model_validate_json(message)
    answer_call(store, request, _share(store).name, partial(_look_up, store, request))


def report_crash(store: Store, message: str, *, killed: bool) -> None:
    fail_call(store, ShardRequest.model_validate_json(message), index_changed())


def _look_up(store: Store, request: ShardRequest, arguments: bytes) -> bytes:
    warm_up().join()
    collection = filtered(CollectionStore(store, request.uid), request.key_filter)
    share = _share(store)
    mirror = Mirror(collection, share) if request.draft else mirror_of_share(collection, share)
    view = mirror.draft_view() if request.draft else mirror.view()
    if view.generation.components != request.components:
        raise index_changed()
    shard = view.shard(Selection.model_validate_json(request.selection))
    return answer_request(shard, request.lookup, arguments)


def _share(store: Store) -> Share:
    return Share.parse(store.settings.require("shard"))
