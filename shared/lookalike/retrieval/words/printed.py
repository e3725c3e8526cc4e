"""Printed text in the index: postings to find a row by, and its lines to show."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from lookalike.compute.arrays import Array
from lookalike.fields.words import hashed, keys_of
from lookalike.index.rows import NO_ROWS, Index
from lookalike.index.segments import Encoded, Posted
from lookalike.index.shards import Shards

POSTINGS, _TEXT, _OUTLINES = ARRAYS = ("printed", "printed_text", "printed_outlines")

# BM25's usual constants. The mean length is fixed at that of a receipt, in keys, so that a posting
# can carry its weight and never has to change.
_K1, _B, _MEAN_LENGTH = 1.2, 0.75, 300


def encode_print(lines: Sequence[str], outlines: Array) -> Encoded:
    text = "\n".join(line.replace("\n", " ") for line in lines)
    counts = Counter(hashed(word.key) for word in keys_of(text))
    times = np.array(list(counts.values()))
    weights = times / (times + _K1 * (1 - _B + _B * times.sum() / _MEAN_LENGTH))
    posted = Posted(np.array(list(counts), np.int64), np.ceil(255 * weights).astype(np.uint8))
    letters = np.frombuffer(text.encode(errors="replace"), np.uint8)
    return Encoded(
        {POSTINGS: posted}, lists={_TEXT: letters, _OUTLINES: outlines.reshape(-1, 4, 2)}
    )


def holders(index: Index, key: int) -> tuple[Array, Array]:
    """The living slots whose print has a key, each with its BM25 weight from 1 to 255."""
    slots, weights = [NO_ROWS], [np.empty(0, np.uint8)]
    for segment, span in index.spans():
        if (postings := segment.postings.get(POSTINGS)) and postings.payloads is not None:
            listed = postings.span(key)
            slots.append(span.start + postings.rows[listed].astype(np.int64))
            weights.append(postings.payloads[listed])
    alive = index.alive[found := np.concatenate(slots)]
    return found[alive], np.concatenate(weights)[alive]


def count_printed(index: Index) -> int:
    """About how many rows have any print."""
    for segment in index.segments:
        if _TEXT not in segment.memo:
            texts = segment.lists.get(_TEXT)
            segment.memo[_TEXT] = np.count_nonzero(np.diff(texts.offsets)) if texts else 0
    return sum(segment.memo[_TEXT] for segment in index.segments)


def print_of(shards: Shards, rows: Array) -> list[tuple[str, Array]]:
    """Each row's lines as one text, and their outlines."""
    index, slots = shards.fetch(rows, [_TEXT, _OUTLINES])
    held = slots[slots >= 0]
    found = zip(index.lists(_TEXT, held), index.lists(_OUTLINES, held), strict=True)
    texts = ((letters.tobytes().decode(), outlines) for letters, outlines in found)
    return [next(texts) if slot >= 0 else ("", NO_ROWS) for slot in slots.tolist()]
