"""Scans that are held up or cancelled, and spares that lie in a folder of the user's."""

import pytest

from lookalike import LookalikeError
from tests.api import Api
from tests.described import captioned
from tests.pictures import encode, scene
from tests.stack import Stack


def sized(seed, width):
    return encode(scene(seed, (400, 300)).resize((width, width * 3 // 4)))


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("home")) as running:
        yield running


def test_an_unfinished_scan_never_reads_as_no_duplicates(own):
    def page():
        found = api.ok("GET", "duplicates")
        return found["state"], [group["ids"] for group in found["items"]]

    with Api(own, "photos") as api, own.client() as client:
        api.add({"large": sized(1, 400), "small": sized(1, 200)})
        for earlier in ([], [["large", "small"]]):
            own.stop("extract")
            job = client.scan_duplicates("photos", wait=False)
            assert page() == ("running", earlier)
            client.cancel(job)
            assert page() == ("cancelled", earlier)
            done = own.cli("duplicates", "photos", "--no-scan", check=False)
            assert "was cancelled" in done.stderr
            assert done.returncode == (0 if earlier else 1)
            own.start("extract")
            client.scan_duplicates("photos")
            assert page() == ("current", [["large", "small"]])
        own.cli("duplicates", "photos", "--keep-best")
        assert api.ids() == ["large"]


def test_a_file_in_place_is_never_erased_and_is_checked_before_it_is_kept(own, tmp_path):
    folder = tmp_path / "nas"
    folder.mkdir()
    (folder / "best.jpg").write_bytes(sized(2, 400))
    (folder / "spare.jpg").write_bytes(sized(2, 300))
    with own.client() as client:
        client.add_in_place("archive", folder)
        client.add("archive", [("sent.jpg", sized(2, 200))])
        (group,) = client.duplicates("archive")
        (folder / "best.jpg").rename(tmp_path / "away")
        with pytest.raises(LookalikeError) as refused:
            client.resolve_duplicates("archive", group)
        assert refused.value.code == "original_missing"
        (tmp_path / "away").rename(folder / "best.jpg")
        done = client.resolve_duplicates("archive", group)
    assert (done.removed, done.left) == (["sent.jpg"], ["nas/spare.jpg"])
    assert (folder / "spare.jpg").exists()


def test_a_file_with_a_companion_on_its_disk_is_no_certain_spare(own, tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    for name, width in {"best": 400, "edited": 300, "exported": 240, "plain": 200}.items():
        (folder / f"{name}.jpg").write_bytes(sized(3, width))
    (folder / "edited.xmp").write_text("<x/>")
    (folder / "exported.jpg.supplemental-metadata.json").write_text("{}")
    with own.client() as client:
        client.add_in_place("sidecars", folder)
        client.add("sidecars", [("sent.jpg", sized(3, 220)), ("sent.xmp", captioned("Quay"))])
        (group,) = client.duplicates("sidecars")
    assert (group.ids[0], len(group.ids)) == ("disk/best.jpg", 5)
    assert set(group.doubts) == {"disk/edited.jpg", "disk/exported.jpg", "sent.jpg"}
