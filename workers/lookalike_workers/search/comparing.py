"""Comparing two files that came with a request."""

import shutil
import time
from tempfile import SpooledTemporaryFile

from lookalike.retrieval.match.pairs import match_pair
from lookalike.schemas import CollectionSettings, Comparison
from lookalike.service.settings import MB
from lookalike.storage.search.queries import PairRequest, Query, uploaded_picture
from lookalike.storage.servers.store import Store
from lookalike_workers.search.answers import describe_evidence
from lookalike_workers.search.query_files import SentFile, settle_duplicates
from lookalike_workers.signals.running import Runner

_SECONDS = 20


def answer_comparison(store: Store, query: Query, request: PairRequest) -> Comparison:
    settings = CollectionSettings(embedding_model=store.settings.embedding_model)
    embed = Runner.for_query(store, settings).vector
    with uploaded_picture(store, query) as first, SpooledTemporaryFile(16 * MB) as second:
        first.seek(request.first_bytes)
        shutil.copyfileobj(first, second)
        first.truncate(request.first_bytes)
        files = zip((first, second), request.names, strict=True)
        one, other = (SentFile(file, name, store.settings) for file, name in files)
        if not (hit := match_pair(one.picture(), other.picture(), embed)):
            return Comparison(verdict="similar", score=0, evidence=None, truncated=False)
        (hit,), late = settle_duplicates(one, [hit], {0: other}, time.monotonic() + _SECONDS)
    score, evidence = round(hit.score, 6) if hit.evidence else 0, describe_evidence(hit)
    return Comparison(verdict=hit.verdict, score=score, evidence=evidence, truncated=late)
