"""Where in a file's own texts the words of a query stand. The index knows only that they do."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from lookalike.compute.arrays import Array
from lookalike.fields.words import Word, keys_of, names_of, whole_key, words_of
from lookalike.retrieval.hits import Hit
from lookalike.retrieval.words.query import WordQuery
from lookalike.schemas import Found

_MOST_PLACES = 20
# Puts `Rose.jpg` before `rose.jpg`, for one who typed it so.
_SAME_SPELLING = 0.04


def with_places(
    hit: Hit, query: WordQuery, fields: Iterable[tuple[str, str]], printed: str, outlines: Array
) -> Hit:
    """The hit with its `found`, and with what only the texts themselves can say."""
    wanted, texts = set(query.keys), list(fields)
    places: list[tuple[Found, set[str]]] = []
    for field, text in texts:
        words = [word for word in keys_of(text) if word.key in wanted]
        if query.whole in map(whole_key, names_of(field, text)):
            words.append(Word(query.whole, 0, 0))
        places.append(_place(field, text, words))
    places += _printed_places([w for w in keys_of(printed) if w.key in wanted], printed, outlines)
    sequences = (
        [_spaced(word.key for word in words_of(t)) for _, t in [*texts, ("", printed)]]
        if query.phrases
        else []
    )
    has_phrases = all(any(_spaced(p) in each for each in sequences) for p in query.phrases)
    is_literal = any(query.text.strip() in names_of(*each) for each in texts)
    return replace(
        hit,
        score=hit.score + _SAME_SPELLING * is_literal if has_phrases else 0,
        fits=hit.fits and has_phrases,
        found=_best(places),
    )


def _printed_places(
    words: list[Word], printed: str, outlines: Array
) -> Iterator[tuple[Found, set[str]]]:
    """A pair of words may begin on one line and end on the next."""
    start = 0
    for line, outline in zip(printed.split("\n"), outlines, strict=False):
        end = start + len(line)
        if within := [word for word in words if word.start < end and word.end > start]:
            moved = [
                Word(w.key, max(w.start, start) - start, min(w.end, end) - start) for w in within
            ]
            yield _place("text", line, moved, outline.astype(float).round(1).tolist())
        start = end + 1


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


def _spaced(keys: Iterable[str]) -> str:
    return f" {' '.join(keys)} "
