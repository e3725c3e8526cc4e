"""Where in a file's own texts the words of a query stand. The index knows only that they do."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate

from lookalike.compute.arrays import Array
from lookalike.fields.words import Word, keys_of, names_of, whole_key, words_of
from lookalike.retrieval.hits import Hit
from lookalike.retrieval.words.query import WordQuery
from lookalike.schemas import Found

_MOST_PLACES = 20


def with_found(
    hit: Hit, query: WordQuery, fields: Iterable[tuple[str, str]], printed: str, outlines: Array
) -> Hit:
    """The hit with its `found`, and with its phrases checked against the texts themselves."""
    wanted, texts = set(query.keys), list(fields)
    places: list[tuple[Found, set[str]]] = []
    for field, text in texts:
        words = [word for word in keys_of(text) if word.key in wanted]
        if query.whole in map(whole_key, names_of(field, text)):
            words.append(Word(query.whole, 0, 0))
        places.append(_place(field, text, words))
    places += _printed_places([w for w in keys_of(printed) if w.key in wanted], printed, outlines)
    hit = replace(hit, found=_best(places))
    if query.phrases and not _has_phrases(query, [printed, *(text for _, text in texts)]):
        return replace(hit, score=0, fits=False)
    if any(query.text.strip() in names_of(*each) for each in texts):
        # Puts `Rose.jpg` before `rose.jpg`, for one who typed it so.
        return replace(hit, score=(1 + hit.score) / 2)
    return hit


def _printed_places(
    words: list[Word], printed: str, outlines: Array
) -> Iterator[tuple[Found, set[str]]]:
    """A pair of words may begin on one line and end on the next."""
    lines, by_line = printed.split("\n"), defaultdict[int, list[Word]](list)
    starts = list(accumulate((len(line) + 1 for line in lines), initial=0))
    for key, start, end in words:
        for number in range(bisect_right(starts, start) - 1, bisect_left(starts, end)):
            first, length = starts[number], len(lines[number])
            by_line[number].append(Word(key, max(start - first, 0), min(end - first, length)))
    for number, within in sorted(by_line.items()):
        outline = outlines[number].astype(float).round(1).tolist()
        yield _place("text", lines[number], within, outline)


def _place(
    field: str, text: str, words: list[Word], outline: list[tuple[float, float]] | None = None
) -> tuple[Found, set[str]]:
    spans: list[tuple[int, int]] = []
    for start, end in sorted((word.start, word.end) for word in words if word.end):
        if spans and start <= spans[-1][1]:
            start, end = spans[-1][0], max(spans.pop()[1], end)
        spans.append((start, end))
    return Found(field=field, text=text, spans=spans, outline=outline), {word.key for word in words}


def _best(places: list[tuple[Found, set[str]]]) -> list[Found]:
    """Those with most of the query first. One is left out if another has its words and more."""
    distinct = {frozenset(keys) for _, keys in places}
    kept = [(found, keys) for found, keys in places if keys and not any(keys < k for k in distinct)]
    return [found for found, _ in sorted(kept, key=lambda each: -len(each[1]))][:_MOST_PLACES]


def _has_phrases(query: WordQuery, texts: list[str]) -> bool:
    """Each must stand within one text."""
    spaced = [f" {' '.join(word.key for word in words_of(text))} " for text in texts]
    return all(any(f" {' '.join(keys)} " in text for text in spaced) for keys in query.phrases)
