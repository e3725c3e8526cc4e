import io

import numpy as np
import pytest

from lookalike.api.errors import LookalikeError
from lookalike.compute import arrays
from lookalike.index.rows import Index, best_slots
from lookalike.index.segments import MAX_ROWS, Encoded, Segment, build_segment, merge_segments
from lookalike.retrieval.model import open_index
from lookalike.storage.index import SegmentInfo
from lookalike_workers.upkeep.merge import choose_merge


def encoded(rng, added_words=0):
    words = np.unique(rng.integers(0, 30, rng.integers(0, 12))).astype(np.int32)
    return Encoded(
        words,
        payloads={"bits": rng.integers(0, 256, (len(words), 2), np.uint8)},
        columns={"look": rng.random(3), "added_words": np.asarray(added_words)},
        lists={"points": rng.random((rng.integers(0, 4), 2))},
    )


def assert_same(first, second):
    np.testing.assert_equal(arrays.flatten(first), arrays.flatten(second))


@pytest.mark.parametrize("seed", range(20))
def test_merging_gives_what_building_from_the_kept_pictures_gives(seed):
    rng = np.random.default_rng(seed)
    batches = [{10 * b + n: encoded(rng) for n in range(rng.integers(1, 6))} for b in range(4)]
    keep = [rng.random(len(batch)) < 0.6 for batch in batches]
    keep[rng.integers(4)][0] = True
    kept = {
        entry: picture
        for batch, mask in zip(batches, keep, strict=True)
        for (entry, picture), stays in zip(batch.items(), mask, strict=True)
        if stays
    }
    assert_same(merge_segments(list(map(build_segment, batches)), keep), build_segment(kept))


def test_postings_list_each_words_pictures_with_their_payloads():
    pictures = [encoded(np.random.default_rng(seed)) for seed in range(9)]
    postings = build_segment(dict(enumerate(pictures))).postings
    found = zip(
        postings.expanded_words(), postings.rows, postings.payloads["bits"].tolist(), strict=True
    )
    assert list(found) == sorted(
        (word, row, bits)
        for row, picture in enumerate(pictures)
        for word, bits in zip(picture.words, picture.payloads["bits"].tolist(), strict=True)
    )


def test_joined_shares_are_zero_under_each_others_words():
    joined = Encoded.join(
        Encoded(np.array([1, 5]), {"counts": np.array([2, 3])}),
        Encoded(np.array([5, 7]), {"bits": np.array([8, 9])}),
    )
    np.testing.assert_equal(joined.words, [1, 5, 7])
    np.testing.assert_equal(joined.payloads, {"counts": [2, 3, 0], "bits": [0, 8, 9]})


def test_an_entry_encoded_twice_is_alive_once_where_it_knew_most_words():
    rng = np.random.default_rng(0)
    newer = build_segment({2: encoded(rng, added_words=64)})
    older = build_segment({entry: encoded(rng) for entry in (1, 2, 3, 9)})
    index, slots = open_index([newer, older], np.array([False, True, True, False]))
    assert index.alive.tolist() == [True, True, False, False, False]
    assert slots[[1, 2, 3, 9]].tolist() == [1, 0, -1, -1]


def test_an_index_reads_columns_and_lists_across_segments():
    pictures = [encoded(np.random.default_rng(seed)) for seed in range(5)]
    index = Index.of(
        build_segment(dict(enumerate(pictures[:2]))),
        build_segment(dict(enumerate(pictures[2:], 2))),
    )
    slots = np.array([4, 0, 2])
    np.testing.assert_equal(index.take("look", slots), [pictures[s].columns["look"] for s in slots])
    np.testing.assert_equal(index.list_at("points", 3), pictures[3].lists["points"])


def test_the_best_slots_are_allowed_and_in_order():
    scores, allowed = np.array([0.1, 0.9, 0.5, 0.7]), np.array([True, False, True, True])
    assert best_slots(scores, allowed, 2).tolist() == [3, 2]
    assert best_slots(scores, allowed, 0).tolist() == []


def test_a_segment_is_stored_and_loaded_whole():
    segment = build_segment({n: encoded(np.random.default_rng(n)) for n in range(3)})
    assert_same(arrays.load(Segment, arrays.dump(segment)), segment)


def test_arrays_of_a_newer_format_are_refused():
    np.savez(file := io.BytesIO(), _format=99)
    with pytest.raises(LookalikeError, match="format 99"):
        arrays.load(Segment, file.getvalue())


@pytest.mark.parametrize("batch", [1, 16, 64])
def test_merging_keeps_segments_few_and_rewrites_each_picture_a_few_times(batch):
    sizes, rewritten, total = {}, 0, 400 * batch

    def infos():
        empty = {"pieces": 0, "postings_bytes": 0, "columns_bytes": 0}
        return {n: SegmentInfo(encoder=1, rows=rows, **empty) for n, rows in sizes.items()}

    for number in range(total // batch):
        sizes[number] = batch
        while chosen := choose_merge(infos()):
            sizes[chosen[0]] = sum(sizes.pop(n) for n in chosen)
            rewritten += sizes[chosen[0]]
        assert max(sizes.values()) <= MAX_ROWS
    assert len(sizes) <= 21 + 2 * total / MAX_ROWS
    assert rewritten <= 4 * total
