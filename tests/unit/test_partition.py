"""Splitting an index among shards, which must not change what a query finds."""

import io
from dataclasses import dataclass

import numpy as np
import pytest

from lookalike.index.partition import concerns, cut, shard_of
from lookalike.index.rows import Index
from lookalike.index.segments import Encoded, build_segment
from lookalike.index.shards import Shard
from lookalike.index.wire import answer_request, copy_rows, read_answer, write_request
from lookalike.retrieval.model import Model, learn_encoder
from lookalike.retrieval.query import QueryPicture
from lookalike.retrieval.ranking import Corpus, Options
from lookalike.retrieval.search import MODES
from lookalike.service.shares import Share
from lookalike.vision.decoding import decode
from lookalike.vision.features import Extract, extract_features
from lookalike.vision.thumbnails import make_thumbnail
from tests.pictures import encode, scene


@dataclass
class OverTheWire:
    shards: list

    def ask(self, function, *args, **kwargs):
        question = write_request(function, *args, **kwargs)
        return [read_answer(function, answer_request(shard, *question)) for shard in self.shards]

    def fetch(self, rows, names):
        index = Index.of(*filter(None, self.ask(copy_rows, rows, np.array(names))))
        return index, index.slots(rows)

    def owners(self, rows):
        return self.shards[0].owners(rows)


def upload(image):
    return decode(io.BytesIO(encode(image, quality=90)))


@pytest.fixture(scope="module")
def collection():
    """Six scenes, each whole and in two crops. The last file has three parts."""
    scenes = [scene(seed, (240, 180)) for seed in range(6)]
    boxes = [(0, 0, 240, 180), (0, 0, 200, 150), (30, 20, 240, 180)]
    pictures = [upload(image.crop(box)) for box in boxes for image in scenes]
    extracts = [
        Extract(extract_features(p, "sift", "default"), make_thumbnail(p)) for p in pictures
    ]
    rng = np.random.default_rng(0)
    encoder = learn_encoder(
        [e.features for e in extracts[:6]], "sift", "default", bandwidth=250, expected=18, rng=rng
    )
    model = Model(encoder, encoder.vocabulary.centres[:0])
    rows = [Encoded.join(model.encode(e), model.encode_look(e.features)) for e in extracts]
    segments = [
        build_segment(dict(enumerate(rows[:9]))),
        build_segment(dict(enumerate(rows[9:15], 9)) | {15: rows[15:]}),
    ]

    def find(shards, mode):
        corpus = Corpus(shards, model, lambda row: extracts[row % 2**40 + row // 2**40].preview())
        query = QueryPicture(encoder, upload(scenes[4].crop((10, 10, 230, 170))))
        return MODES[mode].search(corpus, query, Options(limit=8)).hits

    return segments, find


@pytest.mark.parametrize("count", [2, 5, 20])
@pytest.mark.parametrize("mode", ["auto", "match", "similar", "tfidf", "objects"])
def test_any_number_of_shards_gives_the_results_of_one(collection, mode, count):
    segments, find = collection
    cuts = [[cut(segment, Share(n + 1, count)) for segment in segments] for n in range(count)]
    shards = OverTheWire([Shard.of(Index.of(*filter(None, each))) for each in cuts])
    whole, split = find(Shard.of(Index.of(*segments)), mode), find(shards, mode)
    assert len({hit.entry for hit in whole}) == len(whole) >= 3
    assert [(hit.row, hit.verdict) for hit in split] == [(hit.row, hit.verdict) for hit in whole]
    assert [hit.score for hit in split] == pytest.approx([hit.score for hit in whole], abs=1e-5)


@pytest.mark.parametrize("shards", [2, 3, 8])
@pytest.mark.parametrize("size", [1000, 30_000, 1_000_000])
def test_shards_are_about_equal_at_any_size(size, shards):
    counts = np.bincount(shard_of(np.arange(size), shards))[1:]
    assert counts == pytest.approx([size / shards] * shards, rel=0.1)


@pytest.mark.parametrize("seed", range(20))
def test_a_shard_fetches_just_the_segments_whose_range_can_hold_its_entries(seed):
    rng = np.random.default_rng(seed)
    first, shards = int(10 ** rng.uniform(0, 8.5)), int(rng.integers(2, 40))
    entries = first + np.arange(int(10 ** rng.uniform(0, 5)))
    concerned = [n for n in range(1, shards + 1) if concerns(Share(n, shards), *entries[[0, -1]])]
    assert concerned == np.unique(shard_of(entries, shards)).tolist()


def test_shards_may_be_numbered_from_zero_or_from_one():
    assert {Share.parse(f"{n}/3") for n in (0, 1, 2)} == {Share.parse(f"{n}/3") for n in (1, 2, 3)}
    for text in ("4/3", "1/0", "2", "-1/3", "a/b", "1/2/3"):
        with pytest.raises(ValueError, match="such as 2/4"):
            Share.parse(text)
