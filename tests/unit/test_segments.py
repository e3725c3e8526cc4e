import io
import mmap
from dataclasses import replace

import numpy as np
import pytest

from lookalike.api.errors import LookalikeError
from lookalike.compute import arrays
from lookalike.index.rows import Index, row_of
from lookalike.index.segments import Encoded, Posted, Segment, build_segment, merge_segments
from lookalike.index.shards import Shard
from lookalike.index.wire import copy_rows
from lookalike.storage.search.index import SegmentInfo
from lookalike_workers.upkeep.merge import MAX_ROWS, choose_merge


def encoded(rng):
    words = np.unique(rng.integers(0, 30, rng.integers(0, 12))).astype(np.int32)
    return Encoded(
        {"signed": Posted(words, rng.integers(0, 256, (len(words), 2), np.uint8))},
        columns={"look": rng.random(3)},
        lists={"points": rng.random((rng.integers(0, 4), 2))},
    )


def written(number, files):
    segment = build_segment(files)
    return replace(segment, written=segment.written + number)


def postings_of(segment):
    postings = segment.postings["signed"]
    words = np.repeat(postings.words, np.diff(postings.offsets))
    return sorted(zip(words, postings.rows, postings.payloads.tolist(), strict=True))


def assert_same(first, second):
    np.testing.assert_equal(arrays.flatten(first), arrays.flatten(second))


@pytest.mark.parametrize("seed", range(20))
def test_merging_gives_what_building_from_the_kept_pictures_gives(seed):
    rng = np.random.default_rng(seed)
    entries = np.array_split(rng.permutation(rng.integers(4, 20)), 4)
    files = {entry: [encoded(rng) for _ in range(rng.integers(1, 4))] for entry in range(20)}
    segments = [build_segment({entry: files[entry] for entry in batch}) for batch in entries]
    kept = [entry for entry in np.concatenate(entries) if entry == 0 or rng.random() < 0.6]
    merged = merge_segments(segments, [np.isin(segment.entries, kept) for segment in segments])
    built = build_segment({entry: files[entry] for entry in kept})
    assert_same(replace(merged, postings={}), replace(built, postings={}))
    assert postings_of(merged) == postings_of(built)


def test_postings_list_each_words_pictures_with_their_payloads():
    pictures = [encoded(np.random.default_rng(seed)) for seed in range(9)]
    assert postings_of(build_segment(dict(enumerate(pictures)))) == sorted(
        (word, row, bits)
        for row, posted in enumerate(picture.postings["signed"] for picture in pictures)
        for word, bits in zip(posted.words, posted.payloads.tolist(), strict=True)
    )


def test_the_latest_encoding_of_an_entry_replaces_the_others_even_if_they_are_merged_later():
    rng = np.random.default_rng(0)
    older = written(1, {entry: [encoded(rng)] * 2 for entry in (1, 2, 3, 9)})
    newer = written(2, {2: encoded(rng)})
    merged = merge_segments(
        [older, written(3, {0: encoded(rng)})], [older.entries < 9, np.ones(1, bool)]
    )
    for segments in ([newer, older], [merged, newer]):
        index = Index.open(segments, np.array([False, True, True, False]))
        assert sorted(index.rows(np.flatnonzero(index.alive))) == [1, 2, row_of(1, 1)]
        assert index.locate(index.slots(np.array([2]))[0])[0] is newer
        assert index.slots(np.array([4, row_of(1, 2)])).tolist() == [-1, -1]


def test_a_column_that_only_some_segments_have_is_zero_in_the_others():
    plain = encoded(np.random.default_rng(0))
    richer = Encoded.join(plain, Encoded(columns={"more": np.array([7, 8])}))
    segments = [build_segment({0: plain}), build_segment({1: richer})]
    merged = merge_segments(segments, [np.ones(1, bool)] * 2)
    for index in (
        Index.of(*segments),
        Index.of(merged),
        Index.of(build_segment({0: plain, 1: richer})),
    ):
        assert index.take("more", np.arange(2)).tolist() == [[0, 0], [7, 8]]


@pytest.mark.parametrize("richer", [0, 1])
def test_merging_keeps_the_postings_and_lists_that_only_some_segments_have(richer):
    plain = encoded(np.random.default_rng(0))
    more = Encoded({"more": Posted(np.array([3]))}, lists={"boxes": np.ones((2, 4))})
    rows = {entry: Encoded.join(plain, more) if entry == richer else plain for entry in (0, 1)}
    segments = [build_segment({entry: row}) for entry, row in rows.items()]
    for segment in merge_segments(segments, [np.ones(1, bool)] * 2), build_segment(rows):
        assert segment.postings["more"].rows.tolist() == [richer]
        assert (len(segment.lists["boxes"][richer]), len(segment.lists["boxes"][1 - richer])) == (
            2,
            0,
        )


def test_what_was_filled_in_later_is_read_and_copied_by_row():
    plain = encoded(np.random.default_rng(0))
    more = Encoded(columns={"more": np.array([7])}, lists={"boxes": np.ones((2, 4))})
    later = dict.fromkeys(["more", "boxes"], Index.of(build_segment({5: more})))
    index = replace(Index.of(build_segment({4: plain, 5: plain})), backfilled=later)
    copy = copy_rows(Shard.of(index), np.array([4, 5]), np.array(["look", "more", "boxes"]))
    for each in (index, Index.of(copy)):
        assert each.take("more", np.arange(2)).tolist() == [[0], [7]]
        assert list(map(len, each.lists("boxes", np.arange(2)))) == [0, 2]


def test_an_index_reads_columns_and_lists_across_segments():
    pictures = [encoded(np.random.default_rng(seed)) for seed in range(5)]
    index = Index.of(
        build_segment(dict(enumerate(pictures[:2]))),
        build_segment(dict(enumerate(pictures[2:], 2))),
    )
    slots = np.array([4, 0, 2])
    np.testing.assert_equal(index.take("look", slots), [pictures[s].columns["look"] for s in slots])
    np.testing.assert_equal(index.list_at("points", 3), pictures[3].lists["points"])


def test_fetching_asks_the_system_for_just_the_lists_of_those_rows(monkeypatch, tmp_path):
    files = {entry: Encoded(lists={"points": np.full(700, entry)}) for entry in range(4096)}
    with (tmp_path / "segment").open("wb") as file:
        arrays.dump_mappable(build_segment(files), file)
    index, asked = Index.of(arrays.load_mapped(Segment, tmp_path / "segment")), []
    advise = arrays._madvise
    monkeypatch.setattr(arrays, "_madvise", lambda *call: asked.append((*call[:2], advise(*call))))
    _, slots = Shard.of(index).fetch(np.array([7, 9000, 4095]), ["points"])
    for slot, (first, size, error) in zip(slots[slots >= 0], asked, strict=True):
        points = index.list_at("points", slot)
        assert (first + size, error) == (points.ctypes.data + points.nbytes, 0)
        assert points.nbytes <= size < points.nbytes + mmap.PAGESIZE


def test_a_segment_is_stored_and_loaded_whole():
    segment = build_segment({n: encoded(np.random.default_rng(n)) for n in range(3)})
    assert_same(arrays.load(Segment, arrays.dump(segment)), segment)


def test_arrays_of_a_newer_format_are_refused():
    np.savez(file := io.BytesIO(), _format=99)
    with pytest.raises(LookalikeError, match="format 99"):
        arrays.load(Segment, file.getvalue())


@pytest.mark.parametrize("batch", [1, 16, 64])
def test_merging_keeps_segments_few_and_rewrites_each_picture_a_few_times(batch):
    sizes, rewritten, total = {}, 0, 2000 * batch

    def infos():
        empty = {"pieces": 0, "postings_bytes": 0, "columns_bytes": 0}
        return {n: SegmentInfo(encoder=1, rows=rows, **empty) for n, rows in sizes.items()}

    for number in range(total // batch):
        sizes[number] = batch
        while chosen := choose_merge(infos()):
            sizes[chosen[0]] = sum(sizes.pop(n) for n in chosen)
            rewritten += sizes[chosen[0]]
        assert max(sizes.values()) <= MAX_ROWS
    assert len(sizes) <= 28 + 2 * total / MAX_ROWS
    assert rewritten <= 5 * total
