"""The half of a sharded search worker that holds its rows, and answers lookups in them.

It has processes of its own. Those that hold a query wait for every shard, so if they also had to
answer, two busy workers would wait for each other.
"""

import logging

from lookalike.api.errors import LookalikeError
from lookalike.index.wire import answer_question
from lookalike.service.shares import Share
from lookalike.storage.collections import CollectionStore
from lookalike.storage.search.shards import (
    Question,
    arguments_of,
    index_changed,
    send_answer,
    send_error,
)
from lookalike.storage.servers.store import Store
from lookalike_workers.mirror.view import Mirror, Selection, mirror_of_share

# Importing the search pool also makes all its lookups known.
from lookalike_workers.search.rehearsal import rehearsal

__all__ = ["answer", "rehearsal", "report_crash"]

log = logging.getLogger(__name__)


def answer(store: Store, worker: str, message: str) -> None:
    question, share = Question.model_validate_json(message), _share(store)
    try:
        found = _look_up(CollectionStore(store, question.uid), share, question)
    except LookalikeError as error:
        return send_error(store, question, share, error)
    except Exception:
        log.exception("The lookup failed")
        text = f"Shard {share} failed. The log of {worker} has the cause."
        return send_error(store, question, share, LookalikeError("internal_error", text))
    return send_answer(store, question, share, found)


def report_crash(store: Store, message: str, *, killed: bool) -> None:
    question = Question.model_validate_json(message)
    send_error(store, question, _share(store), index_changed())


def _look_up(collection: CollectionStore, share: Share, question: Question) -> bytes:
    rehearsal().join()
    mirror = Mirror(collection, share) if question.draft else mirror_of_share(collection, share)
    view = mirror.draft_view() if question.draft else mirror.view()
    if view.generation.components != question.components:
        raise index_changed()
    shard = view.shard(Selection.model_validate_json(question.selection))
    return answer_question(shard, question.lookup, arguments_of(collection.store, question))


def _share(store: Store) -> Share:
    return Share.parse(store.settings.require("shard"))
