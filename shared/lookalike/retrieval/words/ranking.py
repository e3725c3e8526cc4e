"""Ranking by words, and joining that with what a text means.

A score is the evidence that the words add. It is small where they may be there by chance, so that
a photo of a dog comes before a page that mentions one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import compress

import numpy as np

from lookalike.compute.arrays import Array
from lookalike.fields.words import hashed
from lookalike.index.rows import NO_ROWS, entry_of
from lookalike.index.shards import Ranked, Shard, best_of, lookup
from lookalike.retrieval.hits import Hit, collapse
from lookalike.retrieval.ranking import Ranking, Search
from lookalike.retrieval.words.printed import POSTINGS, count_printed, holders
from lookalike.retrieval.words.query import WordQuery

REASON = "words"

# For scale, meaning gives a good picture about 0.05 more than an unrelated one.
_SOME = 0.025
"""The most that some of the words are worth, however rare they are."""
_ALL, _PAIR, _MOST_PAIRS = 0.025, 0.01, 10
"""Added for having all the words, and if they stand as in the text, for each neighbouring two."""
_IN_FIELDS, _WHOLE = 0.3, 0.5
"""Added if the id and fields alone have them all, and if the text is the whole of one."""
# Words with this much information, in nats, earn half of `_SOME`. Less than the least is no hit.
_HALF_INFORMATION, _LEAST_INFORMATION = 4, 0.5
# Short words are common in every language, even where few files have any words at all.
_INFORMATION_PER_BYTE = 1.5
# At least this many go on to be ordered by meaning, since many may have the same words.
_SHORTLIST = 200
_MOST_CANDIDATES = 5000


@dataclass(frozen=True)
class Keys:
    """A query as shards get it. The first key is that of the whole text."""

    hashes: Array
    most_information: Array
    """In nats, by a key's length."""
    needs: Array
    """For each of the query's needs, a mask of the keys that meet it."""
    is_pair: Array
    is_required: Array
    files: int
    """How many the collection has."""


@dataclass(frozen=True)
class _Holders:
    """Who has one key: files by their fields, and slots of the printed index by their print."""

    entries: Array
    slots: Array
    weights: Array

    def __len__(self) -> int:
        return len(self.entries) + len(self.slots)


def rank_by_words(query: WordQuery, files: int, search: Search) -> Ranking:
    names, shards = query.keys, search.corpus.shards
    needs = [*query.needs, *([key] for key in query.required)]
    keys = Keys(
        np.array(list(map(hashed, names))),
        np.array([0] + [_INFORMATION_PER_BYTE * max(len(n.encode()) - 2, 0.1) for n in names[1:]]),
        np.array([np.isin(names, each) for each in needs], bool).reshape(-1, len(names)),
        np.isin(names, query.pairs),
        np.isin(names, query.required),
        files,
    )
    limit = max(search.options.limit, _SHORTLIST)
    best = best_of(shards, shards.ask(_rank, keys, limit), limit)
    pairs = zip(best.rows.tolist(), best.scores.tolist(), strict=True)
    return Ranking([Hit(row, score, reasons=(REASON,), fits=score > _ALL) for row, score in pairs])


def by_evidence(query: WordQuery, search: Search) -> Ranking:
    """Each ranker closes its share of the gap to a score of 1. What fits comes first."""
    merged: dict[int, Hit] = {}
    for hit in (hit for ranking in search.earlier for hit in ranking.hits):
        known = merged.get(hit.row, Hit(hit.row, 0))
        # Only words can say that a phrase is there.
        fits = hit.fits and (REASON in hit.reasons or not query.phrases)
        merged[hit.row] = Hit(
            hit.row,
            known.score + (1 - known.score) * hit.score,
            reasons=known.reasons + hit.reasons,
            fits=known.fits or fits,
        )
    hits = fitting_first(list(merged.values()))
    return Ranking(collapse(search.corpus.shards, hits, search.options.limit))


def fitting_first(hits: Sequence[Hit]) -> list[Hit]:
    """Scores never rise along a list, so one that fits gets at least the best of the others."""
    least = max((hit.score for hit in hits if not hit.fits), default=0)
    ordered = sorted(hits, key=lambda hit: (not hit.fits, -hit.score))
    return [replace(hit, score=max(hit.score, least)) if hit.fits else hit for hit in ordered]


@lookup
def _rank(shard: Shard, keys: Keys, limit: int) -> Ranked:
    printed = shard.rows_with(POSTINGS).index
    both = zip(shard.entries_with(keys.hashes.tolist()), holders(printed, keys.hashes), strict=True)
    held = [_Holders(entries, *in_print) for entries, in_print in both]
    rows = _candidates(shard, keys, held)
    in_fields, in_print = _look_up(shard, held, rows)

    def information(counts: list[int], among: int) -> Array:
        rarity = [math.log(1 + max(among - count + 0.5, 0) / (count + 0.5)) for count in counts]
        return np.minimum(rarity, keys.most_information)

    # The rarity of print is judged within this shard, which has a fair sample of it.
    nats = information([len(each.entries) for each in held], keys.files) @ in_fields
    nats += information([len(each.slots) for each in held], count_printed(printed)) @ in_print / 255
    has, is_whole = in_fields | (in_print > 0), in_fields[0]
    has_all = _meet(keys, has) | is_whole
    pairs = has[keys.is_pair].all(axis=0) * min(keys.is_pair.sum(), _MOST_PAIRS)
    scores = _SOME * nats / (nats + _HALF_INFORMATION) + has_all * (_ALL + _PAIR * (1 + pairs))
    scores += _IN_FIELDS * (_meet(keys, in_fields) | is_whole) + _WHOLE * is_whole
    kept = has_all | ((nats >= _LEAST_INFORMATION) & has[keys.is_required].all(axis=0))
    return shard.best(shard.index.slots(rows[kept]), scores[kept].astype(np.float32), limit)


def _candidates(shard: Shard, keys: Keys, held: Sequence[_Holders]) -> Array:
    """Allowed rows: those with the whole text, with all its words, and with its rarest keys."""
    printed, sizes = shard.rows_with(POSTINGS).index, np.array(list(map(len, held)))

    def rows_with(numbers: Sequence[int]) -> Array:
        found = [rows for n in numbers for rows in (held[n].entries, printed.rows(held[n].slots))]
        return np.concatenate([NO_ROWS, *found])

    def meeting(rows: Array, need: Array) -> Array:
        in_fields, in_print = _look_up(shard, list(compress(held, need)), rows)
        return np.asarray(rows[(in_fields | (in_print > 0)).any(axis=0)])

    def allowed(rows: Array) -> Array:
        found = NO_ROWS
        while len(rows) and len(found) < _MOST_CANDIDATES:
            some, rows = np.split(rows, [_MOST_CANDIDATES])
            slots = shard.index.slots(some)
            found = np.append(found, some[slots >= 0][shard.allowed[slots[slots >= 0]]])
        return found[:_MOST_CANDIDATES]

    needs = keys.needs[np.argsort(keys.needs @ sizes)]
    first = rows_with(np.flatnonzero(needs[:1].any(axis=0)).tolist())
    # Words that are printed on a later page count together with those of the file's fields.
    later = printed.rows(np.concatenate([each.slots for each in held]))
    later = reduce(meeting, needs[:1], later[later != entry_of(later)])
    with_all = reduce(meeting, needs[1:], np.concatenate([first, later]))
    by_size = np.argsort(sizes)
    rarest = by_size[np.cumsum(sizes[by_size]) <= _MOST_CANDIDATES].tolist()
    return np.unique(
        np.concatenate(list(map(allowed, (held[0].entries, with_all, rows_with(rarest)))))
    )


def _look_up(shard: Shard, held: Sequence[_Holders], rows: Array) -> tuple[Array, Array]:
    """By key and row: whether the file's fields have it, and its weight in the row's print."""
    printed = shard.rows_with(POSTINGS).index
    in_fields, in_print = (np.zeros((len(held), len(rows)), kind) for kind in (bool, np.uint8))
    slots = printed.slots(rows) if any(len(each.slots) for each in held) else NO_ROWS
    entries = entry_of(rows)
    for number, each in enumerate(held if len(rows) else ()):
        if len(each.entries):
            has = np.zeros(max(entries.max(), each.entries.max()) + 1, bool)
            has[each.entries] = True
            in_fields[number] = has[entries]
        if len(each.slots):
            # The last is for the slot -1, of a row that has not been read.
            weights = np.zeros(len(printed) + 1, np.uint8)
            weights[each.slots] = each.weights
            in_print[number] = weights[slots]
    return in_fields, in_print


def _meet(keys: Keys, has: Array) -> Array:
    """By row, whether it has a key for every need."""
    met = [has[need].any(axis=0) for need in keys.needs]
    return np.all(met, axis=0) if met else np.zeros(has.shape[1], bool)
