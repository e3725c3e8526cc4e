"""The search pool: answers queries from its mirror of the index."""

import logging
import time

from pydantic import BaseModel

from lookalike.api.errors import LookalikeError
from lookalike.schemas import Error
from lookalike.service.logs import log_context
from lookalike.storage.collections import CollectionStore
from lookalike.storage.files.filtered import filtered
from lookalike.storage.search.queries import Query, Reply, send_reply
from lookalike.storage.servers.store import Store
from lookalike_workers.labels.answers import answer_classify, answer_sample
from lookalike_workers.search.answers import answer_search, answer_segment
from lookalike_workers.search.comparing import answer_comparison
from lookalike_workers.search.groups import answer_groups
from lookalike_workers.search.previews import answer_preview
from lookalike_workers.search.vectors import answer_vectors
from lookalike_workers.search.warmup import warm_up

log = logging.getLogger(__name__)


def answer(store: Store, worker: str, message: str) -> None:
    query, started = Query.model_validate_json(message), time.monotonic()
    send_reply(store, query, Reply(worker=worker))
    with log_context(request=query.request, collection=query.uid):
        try:
            collection = filtered(CollectionStore(store, query.uid), query.key_filter)
            reply = Reply(answer=_answer(collection, query).model_dump_json())
        except LookalikeError as error:
            reply = Reply(error=Error.of(error), status=error.status)
        except Exception:
            log.exception("The query failed")
            text = f"The search failed. The worker's log has the cause, under {query.request}."
            reply = Reply(error=Error(code="internal_error", message=text))
        send_reply(store, query, reply)
        log.debug("Query ended", extra={"fields": {"seconds": time.monotonic() - started}})


def report_crash(store: Store, message: str, *, killed: bool) -> None:
    """In the parent process, for a child that died with this query in hand.

    Unless it was `killed` from outside, the same query would end the next child too, so the
    client is not invited to send it again.
    """
    query = Query.model_validate_json(message)
    text = f"The search process died on {query.name or 'this query'}; the file may be damaged."
    error = Error(code="worker_crashed", message=text)
    send_reply(store, query, Reply(error=error, status=503 if killed else 400))


def _answer(collection: CollectionStore, query: Query) -> BaseModel:
    warm_up().join()
    if query.search:
        return answer_search(collection, query, query.search)
    if query.pair:
        return answer_comparison(collection.store, query, query.pair)
    if query.segment:
        return answer_segment(collection, query, query.segment)
    if query.classify:
        return answer_classify(collection, query, query.classify)
    if query.sample:
        return answer_sample(collection, query.sample)
    if query.preview:
        return answer_preview(collection, query.preview)
    if query.vectors:
        return answer_vectors(collection, query.vectors)
    assert query.groups
    return answer_groups(collection, query.groups)
