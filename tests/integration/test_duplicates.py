"""Scans for duplicates and copies, and deleting spares, in one collection that all tests share."""

import csv
import io
import uuid

import pytest
from PIL import Image, ImageOps

from lookalike import LookalikeError
from lookalike.client.duplicates import ScanWarning
from tests import edits, near_misses
from tests.api import Api
from tests.described import captioned
from tests.media import dng, video
from tests.pictures import encode, scene

SIZE = (400, 300)


def photo(seed, size=SIZE):
    return scene(seed, SIZE).resize(size, Image.Resampling.BICUBIC)


def invoice(member):
    return near_misses.invoice(1, member, size=(2480, 900))[0]


def pages(*seeds, **options):
    first, *rest = (photo(seed, (200, 150)) for seed in seeds)
    return encode(first, "TIFF", save_all=True, append_images=rest, **options)


def files():
    raw = dng(photo(5), photo(5))
    return {
        "blurry.jpg": encode(photo(1, (200, 150)).resize((800, 600), Image.Resampling.BICUBIC)),
        "sharp.jpg": encode(photo(1), quality=92),
        "mirrored.jpg": encode(ImageOps.mirror(photo(1, (300, 225)))),
        "cropped.jpg": encode(photo(1).crop((20, 20, 380, 280))),
        "march.png": encode(invoice(3), "PNG"),
        "august.png": encode(invoice(8), "PNG"),
        "august.jpg": encode(edits.shrink(invoice(8), 1600)),
        # Too small to show the digit, so it could link the two invoices in a chain.
        "tiny.jpg": encode(edits.shrink(invoice(8), 120), quality=90),
        "scan-a.tif": pages(2, 3),
        "scan-b.tif": pages(2, 4),
        "scan-b-packed.tif": pages(2, 4, compression="tiff_lzw"),
        "raw.dng": raw,
        "raw-again.dng": raw,
        "developed.jpg": encode(photo(5)),
        "album/live.jpg": encode(photo(13)),
        "phone/live.jpg": encode(photo(13)),
        "phone/live.mov": video([photo(14, (64, 48))] * 2),
        "noted.jpg": encode(photo(13, (300, 225)), comment="Aunt May"),
        "plain.jpg": encode(photo(13, (200, 150))),
    }


@pytest.fixture(scope="module")
def shared(stack):
    with Api(stack, f"test-{uuid.uuid4().hex[:12]}") as api:
        api.add(files())
        yield api


@pytest.fixture
def trio(shared, client):
    """A group of its own: `a` to keep, and two spares. It is deleted afterwards."""
    copies = {"a": encode(photo(9), quality=95), "b": encode(photo(9, (300, 225)))}
    shared.add(copies | {"c": encode(photo(9, (200, 150)))})
    shared.ok("PATCH", "images/a", json={"metadata": {"year": 2019}})
    shared.ok("PATCH", "images/b", json={"label": "cat", "metadata": {"year": 2020}})
    yield next(group for group in client.duplicates(shared.name) if group.ids[0] == "a")
    shared.wait(shared.ok("POST", "deletions", json={"ids": ["a", "b", "c"]}))


def test_groups_hold_only_what_is_confirmed_against_the_best(shared, client):
    with pytest.raises(LookalikeError, match="no such scan"):
        client.duplicates(shared.name, scan=False)
    found = list(client.duplicates(shared.name))
    assert [group["ids"] for group in shared.listing("duplicates", limit=1)] == [
        group.ids for group in found
    ]
    groups = {group.ids[0]: set(group.ids[1:]) - {"tiny.jpg"} for group in found}
    scans = {"scan-b.tif", "scan-b-packed.tif"}
    (tie,) = (group for group in found if set(group.ids) == scans)
    assert list(tie.doubts) == tie.ids[1:]
    assert {first: rest for first, rest in groups.items() if rest and first not in scans} == {
        "sharp.jpg": {"blurry.jpg", "mirrored.jpg"},
        "august.png": {"august.jpg"},
        "phone/live.jpg": {"album/live.jpg", "noted.jpg", "plain.jpg"},
    }
    (sharp,) = (group for group in found if group.ids[0] == "sharp.jpg")
    assert dict(zip(sharp.ids, sharp.turns, strict=True))["mirrored.jpg"] == 4
    assert "enlargement" in sharp.reason
    assert "mirrored" in sharp.doubts["mirrored.jpg"]
    assert "source" in sharp.doubts["blurry.jpg"]
    (live,) = (group for group in found if group.ids[0] == "phone/live.jpg")
    assert list(live.doubts) == ["noted.jpg"]


def test_a_link_is_not_kept_although_it_was_added_before_its_file(shared, client, tmp_path):
    real, link = tmp_path / "real.jpg", tmp_path / "link.jpg"
    real.write_bytes(encode(photo(12)))
    link.symlink_to(real)
    for path in (link, real):
        client.add(shared.name, [path])
    groups = [group.ids for group in client.duplicates(shared.name)]
    shared.wait(shared.ok("POST", "deletions", json={"ids": ["real.jpg", "link.jpg"]}))
    assert ["real.jpg", "link.jpg"] in groups


def test_a_spare_whose_later_sidecar_says_something_else_is_in_doubt(shared, client, tmp_path):
    (folder := tmp_path / "said").mkdir()
    for name, width in {"a": 400, "b": 300, "c": 200}.items():
        (folder / f"{name}.jpg").write_bytes(encode(photo(15, (width, width * 3 // 4))))
    client.add(shared.name, folder)
    client.scan_duplicates(shared.name)
    for name, caption in {"a": "Rose", "b": "Rose", "c": "May"}.items():
        (folder / f"{name}.xmp").write_bytes(captioned(caption))
    client.add(shared.name, folder)
    (group,) = (g for g in client.duplicates(shared.name, scan=False) if "said/a.jpg" in g.ids)
    shared.wait(shared.ok("POST", "deletions", json={"ids": group.ids}))
    assert group.ids == ["said/a.jpg", "said/b.jpg", "said/c.jpg"]
    assert group.doubts == {"said/c.jpg": "Its sidecar says what the kept file does not: caption."}


def test_a_search_calls_duplicates_what_the_scan_does(shared, client):
    def verdicts(query=None, **options):
        results = client.search(shared.name, query, mode="match", **options).results
        return {result.id: result.verdict for result in results}

    found = verdicts(encode(invoice(8), "BMP"))
    assert (found["august.png"], found["august.jpg"]) == ("duplicate", "duplicate")
    assert found.get("march.png") != "duplicate"
    assert verdicts(id="scan-b.tif") == {"scan-b-packed.tif": "duplicate", "scan-a.tif": "match"}
    assert verdicts(id="raw.dng") == {"raw-again.dng": "duplicate", "developed.jpg": "match"}


def test_a_scan_that_is_out_of_date_says_so(shared, client):
    def state():
        page = shared.ok("GET", "duplicates")
        assert len(page["items"]) == len(before)
        return page["state"], page["unscanned"]

    before = list(client.duplicates(shared.name))
    assert state() == ("current", 0)
    shared.add({"new.jpg": encode(photo(7))})
    assert state() == ("outdated", 1)
    with pytest.warns(ScanWarning, match="out of date"):
        client.duplicates(shared.name, scan=False)
    shared.ok("DELETE", "images/new.jpg")


def test_resolving_moves_fields_and_passes_over_a_spare_that_is_gone(shared, client, trio):
    assert trio.gains == {"label": "cat"}
    assert [dict(each) for each in trio.conflicts] == [
        {"field": "year", "kept": 2019, "lost": {"b": 2020}}
    ]
    assert client.resolve_duplicates(shared.name, trio, dry_run=True).removed == ["b", "c"]
    shared.ok("DELETE", "images/c")
    assert client.resolve_duplicates(shared.name, trio).removed == ["b"]
    kept = client.image(shared.name, "a")
    assert (kept.label, kept.metadata) == ("cat", {"year": 2019})
    assert not {"b", "c"} & set(shared.ids())


def test_resolving_refuses_whatever_could_lose_something(shared, client, trio):
    def refused(code, *images):
        group = trio.model_copy(update={"images": images or trio.images})
        before = shared.ids()
        with pytest.raises(LookalikeError) as caught:
            client.resolve_duplicates(shared.name, group)
        assert (caught.value.code, shared.ids()) == (code, before)

    a, b, c = trio.images
    refused("not_duplicates", a, client.image(shared.name, "sharp.jpg"))
    refused("not_duplicates", c, a, b)
    refused(
        "not_duplicates", *(client.image(shared.name, f"{n}.dng") for n in ("raw", "raw-again"))
    )
    shared.ok("PATCH", "images/c", json={"label": "dog"})
    refused("picture_changed")
    shared.add({"c": encode(photo(8))}, replace=True)
    refused("picture_changed", a, c)
    shared.ok("DELETE", "images/a")
    refused("picture_changed", a, b)
    assert shared.ok("GET", "duplicates")["state"] == "outdated"


def test_the_commands_dry_run_shows_conflicts_and_erases_nothing(shared, stack, trio):
    options = ("duplicates", shared.name, "--no-scan", "--keep-best")
    before, done = shared.ids(), stack.cli(*options, "--dry-run", "--csv")
    roles = {row["id"]: row["role"] for row in csv.DictReader(io.StringIO(done.stdout))}
    assert (roles["a"], roles["b"]) == ("keep", "spare")
    assert "a keeps year 2019, and 2020 goes to the bin with b" in done.stderr
    assert shared.ids() == before


def test_the_scan_for_copies_lists_crops_here_and_in_another_collection(shared, client, api):
    groups = list(client.duplicates(shared.name, kind="copies"))
    crops = {"sharp.jpg", "blurry.jpg", "mirrored.jpg", "cropped.jpg"}
    assert crops in [set(group.ids) for group in groups]
    assert all(list(group.scores) == group.ids[1:] for group in groups)

    api.add({"reused.jpg": encode(edits.screenshot(photo(5))), "own.jpg": encode(photo(6))})
    (group,) = client.duplicates(api.name, against=shared.name)
    assert (group.ids[0], group.collections[:2]) == ("reused.jpg", [api.name, shared.name])
    assert 0.6 <= group.scores["developed.jpg"] <= 1
    assert group.reason is None


def test_a_scan_against_another_collection_needs_the_right_to_search_it(shared, client, stack):
    key = client.create_key("scanner", role="write", collection=shared.name)
    with stack.client(key.key) as limited:
        for scan in (True, False):
            with pytest.raises(LookalikeError, match="limited to"):
                limited.duplicates(shared.name, against="other", scan=scan)
