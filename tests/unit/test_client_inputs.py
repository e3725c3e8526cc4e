"""What programs hand to the client, and where an export puts each id."""

import gzip
import io
import tracemalloc
from datetime import date
from decimal import Decimal

import httpx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from lookalike import Client, LookalikeError
from lookalike.client.export_folder import MANIFEST, RENAMED, Paths
from lookalike.client.inputs import as_bytes, as_upload, plain
from lookalike.client.parallel import in_order

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)


def saved_buffer():
    Image.fromarray(PIXELS).save(buffer := io.BytesIO(), "PNG")
    return buffer


@pytest.mark.parametrize(
    "picture",
    [PIXELS, PIXELS / 255, np.asfortranarray(PIXELS), Image.fromarray(PIXELS), saved_buffer()],
)
def test_a_picture_in_any_form_keeps_its_pixels(picture):
    assert np.array_equal(Image.open(io.BytesIO(as_bytes(picture))), PIXELS)


def test_an_open_file_is_sent_whole_wherever_it_stands_and_though_it_unpacks(tmp_path):
    with (tmp_path / "plain").open("w+b") as file:
        file.write(b"picture")
        with as_upload(file) as (_, content):
            assert content.read() == b"picture"
    (tmp_path / "packed").write_bytes(gzip.compress(b"picture"))
    with gzip.open(tmp_path / "packed") as file, as_upload(file) as (_, content):
        assert content == b"picture"


def test_many_queries_hold_no_large_file_in_memory(tmp_path, monkeypatch):
    def refuse(request, **_):
        sent.append(sum(map(len, request.stream)))
        error = {"code": "not_an_image", "message": ""}
        return httpx.Response(400, json={"error": error})

    size, sent, client = 20_000_000, [], Client("http://127.0.0.1:1", "key")
    for name in "abc":
        with (tmp_path / f"{name}.mp4").open("wb") as file:
            file.write(b"film" * 200)
            file.truncate(size)
    monkeypatch.setattr(client._connection._http, "send", refuse)
    tracemalloc.start()
    try:
        assert len(list(client.search_many("films", tmp_path))) == len(sent) == 3
        assert tracemalloc.get_traced_memory()[1] < size < min(sent)
    finally:
        tracemalloc.stop()


def test_a_pil_image_is_turned_as_its_file_would_be():
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(PIXELS).save(file := io.BytesIO(), "JPEG", exif=exif)
    assert Image.open(io.BytesIO(as_bytes(Image.open(file)))).size == (6, 8)


@pytest.mark.parametrize(
    ("picture", "cause"),
    [
        (PIXELS.transpose(2, 0, 1), "shape"),
        (PIXELS * 1.0, "floats from 0 to 1"),
        (io.StringIO("x"), "binary mode"),
        (3, "not a int"),
    ],
)
def test_what_is_no_picture_is_refused_with_the_cause(picture, cause):
    with pytest.raises(LookalikeError, match=cause):
        as_bytes(picture)


def test_a_tables_values_become_json():
    row = [np.int64(3), np.float32(0.1), np.bool_(True), np.array([1, 2]), Decimal("1.50"), "nan"]
    assert plain(row) == [3, 0.1, True, [1, 2], "1.50", "nan"]
    assert plain([date(2019, 6, 29), np.datetime64("2019-06-29")]) == ["2019-06-29"] * 2
    assert plain([np.nan, np.float32("nan"), np.datetime64("NaT", "s")]) == [None] * 3


NAMES = st.sampled_from(["a", "b.jpg", MANIFEST, RENAMED, "é" * 130])


@settings(derandomize=True, max_examples=40, deadline=None)
@given(ids=st.lists(st.lists(NAMES, min_size=1, max_size=3).map("/".join), unique=True))
def test_every_id_gets_a_file_of_its_own(tmp_path_factory, ids):
    folder = tmp_path_factory.mktemp("export")
    (folder / MANIFEST).touch()
    paths = Paths(folder)
    for image_id in ids:
        path = folder / paths.take(image_id)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(exist_ok=False)
    assert sum(path.is_file() for path in folder.rglob("*")) == len(ids) + 1


def test_parallel_work_keeps_its_order_and_reads_only_a_little_ahead():
    items = iter(range(100))
    results = in_order(lambda number: -number, items, threads=2)
    assert [next(results) for _ in range(3)] == [0, -1, -2]
    assert next(items) < 10
