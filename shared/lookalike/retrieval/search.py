"""The search modes: each is a list of rankers, and a way to merge what they find."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lookalike.api.names import GroupKind, Mode
from lookalike.compute.arrays import Array
from lookalike.index.rows import NO_ROWS
from lookalike.index.shards import Ranked
from lookalike.retrieval.fusion import examples, fuse
from lookalike.retrieval.hits import collapse, rows_of
from lookalike.retrieval.look.similarity import similarities, with_feedback
from lookalike.retrieval.look.space import LOOK, Space
from lookalike.retrieval.marks import with_fits
from lookalike.retrieval.match.matching import find_matches
from lookalike.retrieval.objects.grouping import UNLABELLED, groups_of
from lookalike.retrieval.objects.ranking import rank_objects
from lookalike.retrieval.query import QueryPicture
from lookalike.retrieval.ranking import Corpus, Options, Ranker, Ranking, Search, scored
from lookalike.retrieval.tfidf import rank_tfidf


def by_score(search: Search) -> Ranking:
    """Each file's best hit. Of equal ones, the earlier ranker's comes first."""
    hits = sorted((hit for each in search.earlier for hit in each.hits), key=lambda h: -h.score)
    return replace(
        search.earlier[0], hits=collapse(search.corpus.shards, hits, search.options.limit)
    )


@dataclass(frozen=True)
class SearchMode:
    rankers: Sequence[Ranker]
    merge: Ranker = by_score
    """It is a ranker too, which goes by what the others have found."""

    def search(self, corpus: Corpus, picture: QueryPicture | None, options: Options) -> Ranking:
        """The best `options.limit` files, each once, by its best row."""
        search = Search(corpus, picture, options)
        for ranker in self.rankers:
            search = replace(search, earlier=[*search.earlier, ranker(search)])
        return self.merge(search)


def _by_keypoints(search: Search) -> Ranking:
    corpus, options = search.corpus, search.options
    matches = options.matches or find_matches(
        corpus.shards,
        corpus.model.encoder.matcher,
        search.query.match_keypoints,
        search.query.probe,
        limit=options.limit,
        deadline=options.deadline,
        preview=corpus.preview,
        embed=corpus.embed,
    )
    hits = [replace(hit, reasons=("geometry",)) for hit in matches.hits]
    return Ranking(hits, matches.truncated, matches=matches)


def _by_words(search: Search) -> Ranking:
    words = search.corpus.model.words(search.query.vectors)[1]
    ranked = rank_tfidf(search.corpus.shards, words, search.options.limit)
    return scored(ranked.rows, ranked.scores, "keypoints")


def _by_likeness(search: Search) -> Ranking:
    """In the model's space. Where the query or a stored picture has no vector there, by look."""
    corpus, query, options = search.corpus, search.query, search.options
    shards, space, like, also = corpus.shards, corpus.model.space, options.like, NO_ROWS
    for matches in filter(None, (each.matches for each in search.earlier)):
        if len(collapse(shards, matches.hits, options.limit)) == options.limit:
            return Ranking([])
        like, also = like if len(like) else examples(matches), matches.standing.rows
    affinity = _label_affinity(corpus, query)

    def rank(space: Space) -> Ranked:
        vector = with_feedback(shards, space, query.vector_in(space), like, options.unlike)
        return similarities(
            shards, space, vector, limit=options.limit, also=also, affinity=affinity
        )

    if space.is_look or not query.vector_in(space).any():
        by_look = rank(LOOK)
        return scored(by_look.rows, by_look.scores, LOOK.column)
    ranked = rank(space)
    hits = scored(ranked.rows, ranked.scores, space.column).hits
    if corpus.lacking and len(by_look := rank(LOOK)):
        others = by_look.take(np.flatnonzero(~space.of(shards, by_look.rows).any(axis=1)))
        hits += scored(others.rows, others.scores, LOOK.column).hits
    return Ranking(sorted(hits, key=lambda hit: -hit.score))


def _as_verified(search: Search) -> Ranking:
    return replace(search.earlier[0], matches=None)


def _verified_first(search: Search) -> Ranking:
    verified, alike = search.earlier
    shards, limit = search.corpus.shards, search.options.limit
    if len(collapse(shards, verified.hits, limit)) == limit:
        return _as_verified(search)
    assert verified.matches
    rest = with_fits(search, Ranking(fuse(search, verified.matches, alike.hits))).hits
    return replace(verified, hits=collapse(shards, [*verified.hits, *rest], limit))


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


def _by_objects(search: Search) -> Ranking:
    """Where labels cover only some kinds of picture, the discovered groups serve for the rest."""
    corpus, query, options = search.corpus, search.query, search.options
    ranking = _within_groups(corpus, query, options, options.groups)
    labels, group = corpus.model.groupings.get("labels"), ranking.group
    if options.groups == "discovered" or (
        labels and labels.visible and UNLABELLED not in labels.names
    ):
        return ranking
    discovered = _within_groups(corpus, query, options, "discovered")
    if not (group and group.fits_a_label and ranking.hits):
        return discovered
    groups = groups_of(corpus.shards, "labels", rows_of(ranking.hits))
    inside = ranking.hits[
        : 1 + np.flatnonzero(groups == group.probabilities.argmax()).max(initial=-1)
    ]
    hits = collapse(corpus.shards, [*inside, *discovered.hits], options.limit)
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
        with_whole=bool(options.object is None and grouping and grouping.sees_wholes),
        limit=options.limit,
    )
    return Ranking(hits, kind=kind, group=group)


MODES: dict[Mode, SearchMode] = {
    "auto": SearchMode([_by_keypoints, _by_likeness], _verified_first),
    "match": SearchMode([_by_keypoints], _as_verified),
    "similar": SearchMode([_by_likeness], lambda s: with_fits(s, by_score(s))),
    "tfidf": SearchMode([_by_words]),
    "object": SearchMode([_by_objects]),
    "objects": SearchMode([_by_objects]),
}
