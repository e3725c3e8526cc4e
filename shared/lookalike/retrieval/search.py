"""The search modes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from lookalike.api.names import GroupKind, Mode
from lookalike.compute.arrays import Array
from lookalike.index.rows import Hit, Index, best_slots
from lookalike.retrieval.fusion import examples, fuse
from lookalike.retrieval.look.similarity import similarities
from lookalike.retrieval.match.matching import find_matches
from lookalike.retrieval.model import Model
from lookalike.retrieval.objects.ranking import group_probabilities, rank_objects
from lookalike.retrieval.query import QueryPicture
from lookalike.retrieval.tfidf import tfidf_scores
from lookalike.vision.picture import Picture


@dataclass(frozen=True)
class Corpus:
    """What is searched."""

    index: Index
    model: Model
    preview: Callable[[int], Picture]
    """Opens a slot's thumbnail."""
    placed: Callable[[GroupKind], Array]
    """Each slot's group, for a kind that the model has a grouping of."""


@dataclass(frozen=True)
class Options:
    mode: Mode
    allowed: Array
    """A mask of the slots that may be results."""
    limit: int = 20
    deadline: float = math.inf
    """When verification stops, on the clock of `time.monotonic`."""
    like: Array = field(default_factory=lambda: np.empty(0, np.int64))
    unlike: Array = field(default_factory=lambda: np.empty(0, np.int64))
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
    index, allowed, limit = corpus.index, options.allowed, options.limit
    if not allowed.any():
        return Ranking([])
    if options.mode == "tfidf":
        scores = tfidf_scores(index, corpus.model.words(query.vectors)[1])
        # Algorithm 2 returns only pictures that share a word with the query.
        return _by_score(scores, allowed & (scores > 0), limit)
    if options.mode == "similar":
        return _by_score(_similarities(corpus, query, options), allowed, limit)
    if options.mode in ("object", "objects"):
        return _by_objects(corpus, query, options)
    matches = find_matches(
        index,
        corpus.model.encoder.matcher,
        query.match_keypoints,
        query.picture,
        allowed=allowed,
        limit=limit,
        deadline=options.deadline,
        preview=corpus.preview,
    )
    if options.mode == "match":
        return Ranking(matches.hits, matches.truncated)
    if not len(options.like):
        options = replace(options, like=examples(matches))
    hits = fuse(matches, _similarities(corpus, query, options), allowed, limit)
    return Ranking(hits, matches.truncated)


def _by_score(scores: Array, allowed: Array, limit: int) -> Ranking:
    slots = best_slots(scores, allowed, limit)
    return Ranking([Hit(int(slot), float(scores[slot])) for slot in slots])


def _similarities(corpus: Corpus, query: QueryPicture, options: Options) -> Array:
    affinity = None
    if grouping := corpus.model.groupings.get("labels"):
        affinity = group_probabilities(grouping, query.objects, query.look)[corpus.placed("labels")]
    return similarities(
        corpus.index,
        query.look,
        allowed=options.allowed,
        like=options.like,
        unlike=options.unlike,
        affinity=affinity,
    )


def _by_objects(corpus: Corpus, query: QueryPicture, options: Options) -> Ranking:
    grouping = corpus.model.groupings.get(options.groups)
    ranking = rank_objects(
        corpus.index,
        grouping,
        corpus.placed(options.groups) if grouping else None,
        query.objects,
        query.look,
        options.object,
        allowed=options.allowed,
        limit=options.limit,
    )
    return Ranking(ranking.hits, group=ranking.group, confidence=ranking.confidence)
