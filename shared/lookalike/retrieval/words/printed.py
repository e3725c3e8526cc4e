"""Printed text in the index: postings to find a row by, and its lines to show."""

from collections import Counter
from collections.abc import Iterator, Sequence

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


def holders(index: Index, keys: Array) -> Iterator[tuple[Array, Array]]:
    """For each key, the living slots whose print has it, with its BM25 weights from 1 to 255."""
    lists = [([NO_ROWS], [np.empty(0, np.uint8)]) for _ in keys]
    for segment, span in index.spans():
        if (postings := segment.postings.get(POSTINGS)) and postings.payloads is not None:
            for (slots, weights), listed in zip(lists, postings.slices(keys), strict=True):
                if listed.stop > listed.start:
                    slots.append(postings.rows[listed] + np.int64(span.start))
                    weights.append(postings.payloads[listed])
    for slots, weights in lists:
        alive = index.alive[found := np.concatenate(slots)]
        yield found[alive], np.concatenate(weights)[alive]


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
