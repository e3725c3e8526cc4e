"""The search modes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from lookalike.api.names import GroupKind, Mode
from lookalike.compute.arrays import Array
from lookalike.index.rows import NO_ROWS
from lookalike.index.shards import Ranked, Shards
from lookalike.retrieval.fusion import examples, fuse
from lookalike.retrieval.hits import Hit, collapse
from lookalike.retrieval.look.similarity import similarities
from lookalike.retrieval.match.matching import find_matches
from lookalike.retrieval.model import Model
from lookalike.retrieval.objects.grouping import group_probabilities, groups_of
from lookalike.retrieval.objects.ranking import rank_objects
from lookalike.retrieval.query import QueryPicture
from lookalike.retrieval.tfidf import rank_tfidf
from lookalike.vision.picture import Picture


@dataclass(frozen=True)
class Corpus:
    """What is searched."""

    shards: Shards
    model: Model
    preview: Callable[[int], Picture]
    """Opens a row's thumbnail."""


@dataclass(frozen=True)
class Options:
    mode: Mode
    limit: int = 20
    deadline: float = math.inf
    """When verification stops, on the clock of `time.monotonic`."""
    like: Array = field(default_factory=lambda: NO_ROWS)
    unlike: Array = field(default_factory=lambda: NO_ROWS)
    groups: GroupKind = "discovered"
    object: int | None = None
    """The query's object in `mode=object`."""


@dataclass(frozen=True)
class Ranking:
    hits: list[Hit]
    truncated: bool = False
    group: str | None = None
    confidence: float | None = None


def search(corpus: Corpus, query: QueryPicture, options: Options) -> Ranking:
    """The best `options.limit` files, each once, by its best row."""
    shards, limit = corpus.shards, options.limit
    if options.mode == "tfidf":
        words = corpus.model.words(query.vectors)[1]
        return _by_score(shards, rank_tfidf(shards, words, limit), limit)
    if options.mode == "similar":
        return _by_score(shards, _similarities(corpus, query, options), limit)
    if options.mode in ("object", "objects"):
        return _by_objects(corpus, query, options)
    matches = find_matches(
        shards,
        corpus.model.encoder.matcher,
        query.match_keypoints,
        query.picture,
        limit=limit,
        deadline=options.deadline,
        preview=corpus.preview,
    )
    if options.mode == "match":
        return Ranking(matches.hits, matches.truncated)
    if not len(options.like):
        options = replace(options, like=examples(matches))
    similar = _similarities(corpus, query, options, also=matches.standing.rows)
    return Ranking(fuse(shards, matches, similar, limit), matches.truncated)


def _by_score(shards: Shards, ranked: Ranked, limit: int) -> Ranking:
    hits = list(map(Hit, ranked.rows.tolist(), ranked.scores.tolist()))
    return Ranking(collapse(shards, hits, limit))


def _similarities(
    corpus: Corpus, query: QueryPicture, options: Options, also: Array = NO_ROWS
) -> Ranked:
    grouping = corpus.model.groupings.get("labels")

    def affinity(rows: Array) -> Array:
        assert grouping
        probabilities = group_probabilities(grouping, query.objects, query.look)
        return probabilities[groups_of(corpus.shards, "labels", rows)]

    return similarities(
        corpus.shards,
        query.look,
        limit=options.limit,
        like=options.like,
        unlike=options.unlike,
        also=also,
        affinity=affinity if grouping else None,
    )


def _by_objects(corpus: Corpus, query: QueryPicture, options: Options) -> Ranking:
    ranking = rank_objects(
        corpus.shards,
        corpus.model.groupings.get(options.groups),
        options.groups,
        query.objects,
        query.look,
        options.object,
        limit=options.limit,
    )
    return Ranking(ranking.hits, group=ranking.group, confidence=ranking.confidence)
