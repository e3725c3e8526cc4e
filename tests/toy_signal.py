"""A whole signal: a picture's strongest colour, to search by, and its brightness, to filter by."""

from dataclasses import dataclass

import numpy as np

from lookalike.index.segments import Encoded, Posted
from lookalike.index.shards import Ranked, Shard, best_of, lookup
from lookalike.retrieval.hits import Hit
from lookalike.retrieval.ranking import Ranking
from lookalike.signals.signal import Signal

COLOURS = ["red", "green", "blue"]


@dataclass(frozen=True)
class Tone:
    colour: int
    brightness: float = 0


@lookup
def with_colour(shard: Shard, colour: int, limit: int) -> Ranked:
    shard, found, asked = shard.rows_with("colours"), [np.empty(0, np.int64)], np.array([colour])
    for segment, span in shard.index.spans():
        if postings := segment.postings.get("colours"):
            found.append(span.start + postings.rows[postings.slices(asked)[0]].astype(np.int64))
    slots = np.concatenate(found)
    slots = slots[shard.allowed[slots]]
    return shard.best(slots, np.ones(len(slots), np.float32), limit)


class ToneSignal(Signal):
    name, value_type, arrays, reads_text = "tone", Tone, ("colours",), True

    def compute(self, pictures, setup):
        means = [picture.pixels.mean(axis=(0, 1)) for picture in pictures]
        return [Tone(int(mean.argmax()), float(mean.max())) for mean in means]

    def encode(self, value, row):
        return Encoded({"colours": Posted(np.array([value.colour]))})

    def fields(self, value):
        return {"brightness": value.brightness}

    def describe_text(self, text, setup):
        return Tone(COLOURS.index(text) if text in COLOURS else len(COLOURS))

    def text_ranker(self, query):
        def rank(search):
            shards, limit = search.corpus.shards, search.options.limit
            best = best_of(shards, shards.ask(with_colour, query.colour, limit), limit)
            hits = [Hit(row, 1, reasons=(self.name,), fits=True) for row in best.rows.tolist()]
            return Ranking(hits)

        return rank


SIGNAL = ToneSignal()
