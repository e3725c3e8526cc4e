"""The search modes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from lookalike.api.names import GroupKind, Mode
from lookalike.compute.arrays import Array
from lookalike.index.rows import NO_ROWS
from lookalike.index.shards import Ranked, Shards
from lookalike.retrieval.fusion import examples, fuse
from lookalike.retrieval.hits import Hit, collapse, rows_of
from lookalike.retrieval.look.similarity import similarities, with_feedback
from lookalike.retrieval.look.space import LOOK, MEANING, Space, count_unembedded
from lookalike.retrieval.look.text import rank_by_text
from lookalike.retrieval.match.matching import Matches, find_matches
from lookalike.retrieval.model import Model
from lookalike.retrieval.objects.grouping import UNLABELLED, Judgement, groups_of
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

    @cached_property
    def unembedded(self) -> int:
        """How many files lack an embedding."""
        return count_unembedded(self.shards)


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
    matches: Matches | None = None
    """What verification has found already. With it, nothing more is verified."""


@dataclass(frozen=True)
class Ranking:
    hits: list[Hit]
    truncated: bool = False
    kind: GroupKind = "discovered"
    group: Judgement | None = None
    """In the object modes, the query's group, of that `kind`."""
    matches: Matches | None = None
    """Where the hits go on past the verified ones, what verification found."""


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
    matches = options.matches or find_matches(
        shards,
        corpus.model.encoder.matcher,
        query.match_keypoints,
        query.probe,
        limit=limit,
        deadline=options.deadline,
        preview=corpus.preview,
    )
    if options.mode == "match" or len(collapse(shards, matches.hits, limit)) == limit:
        return Ranking(matches.hits, matches.truncated)
    if not len(options.like):
        options = replace(options, like=examples(matches))
    similar = _similarities(corpus, query, options, also=matches.standing.rows)
    return Ranking(fuse(shards, matches, similar, limit), matches.truncated, matches=matches)


def search_text(
    corpus: Corpus, text: Array, picture: QueryPicture | None, options: Options
) -> Ranking:
    """By a text's embedding, and perhaps a picture's. Only files that have one are found."""
    space = corpus.model.space
    if not space.is_meaning:
        space = Space(MEANING, np.zeros_like(text))
    start = picture.vector_in(space) if picture else np.zeros_like(text)
    pictures = with_feedback(corpus.shards, space, start, options.like, options.unlike)
    ranked = rank_by_text(corpus.shards, text, pictures, options.limit)
    return _by_score(corpus.shards, ranked, options.limit)


def _by_score(shards: Shards, ranked: Ranked, limit: int) -> Ranking:
    hits = list(map(Hit, ranked.rows.tolist(), ranked.scores.tolist()))
    return Ranking(collapse(shards, hits, limit))


def _similarities(
    corpus: Corpus, query: QueryPicture, options: Options, also: Array = NO_ROWS
) -> Ranked:
    """By meaning. Where the query or a stored picture has no embedding, by look."""
    shards, space, affinity = corpus.shards, corpus.model.space, _label_affinity(corpus, query)

    def rank(space: Space) -> Ranked:
        vector = with_feedback(shards, space, query.vector_in(space), options.like, options.unlike)
        return similarities(
            shards, space, vector, limit=options.limit, also=also, affinity=affinity
        )

    if not (space.is_meaning and query.vector_in(space).any()):
        return rank(LOOK)
    by_meaning = rank(space)
    if not (corpus.unembedded and len(by_look := rank(LOOK))):
        return by_meaning
    others = by_look.take(np.flatnonzero(~space.of(shards, by_look.rows).any(axis=1)))
    scores = np.concatenate([by_meaning.scores, others.scores])
    both = Ranked(np.concatenate([by_meaning.rows, others.rows]), scores)
    return both.take(np.argsort(-scores, kind="stable"))


def _label_affinity(corpus: Corpus, query: QueryPicture) -> Callable[[Array], Array] | None:
    """Labels count only for a query that fits one, and as far as they have proved predictable."""
    grouping = corpus.model.groupings.get("labels")
    if not (grouping and grouping.skill):
        return None
    group = grouping.judge(query.objects, query.vector_in(grouping.space))
    if not group.fits_a_label:
        return None
    own, weight = group.probabilities.argmax(), grouping.skill * group.confidence
    return lambda rows: weight * (groups_of(corpus.shards, "labels", rows) == own)


def _by_objects(corpus: Corpus, query: QueryPicture, options: Options) -> Ranking:
    """Where labels cover only some kinds of picture, the discovered groups serve for the rest."""
    ranking = _within_groups(corpus, query, options, options.groups)
    labels, group = corpus.model.groupings.get("labels"), ranking.group
    if options.groups == "discovered" or (
        labels and labels.visible and UNLABELLED not in labels.names
    ):
        return ranking
    discovered = _within_groups(corpus, query, options, "discovered")
    if not (group and group.fits_a_label and ranking.hits):
        return discovered
    inside = (
        groups_of(corpus.shards, "labels", rows_of(ranking.hits)) == group.probabilities.argmax()
    )
    hits = collapse(corpus.shards, [*ranking.hits[: inside.sum()], *discovered.hits], options.limit)
    scores = np.minimum.accumulate([hit.score for hit in hits]).tolist()
    return replace(ranking, hits=[replace(h, score=s) for h, s in zip(hits, scores, strict=True)])


def _within_groups(
    corpus: Corpus, query: QueryPicture, options: Options, kind: GroupKind
) -> Ranking:
    grouping, group, space = corpus.model.groupings.get(kind), None, LOOK
    if grouping:
        group = grouping.judge(query.objects, query.vector_in(grouping.space), options.object)
        space = grouping.space if query.vector_in(grouping.space).any() else LOOK
    hits = rank_objects(
        corpus.shards,
        query.objects,
        options.object,
        space,
        query.vector_in(space),
        kind=kind,
        judgement=group,
        with_whole=bool(options.object is None and grouping and grouping.context),
        limit=options.limit,
    )
    return Ranking(hits, kind=kind, group=group)
