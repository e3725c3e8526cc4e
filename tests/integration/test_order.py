"""Rows belong to their files, files keep their fields when they move, and later writes win."""

import pytest

from lookalike.storage.collections import find_collection
from lookalike.storage.layout import collection_path
from tests.api import Api, code, picture, pictures


@pytest.fixture(scope="module")
def api(stack):
    with Api(stack, "order") as connected:
        connected.add(pictures([0]))
        yield connected


def described(api, image_id):
    image = api.image(image_id)
    return image["label"], image["metadata"]


def test_a_manifest_undoes_no_later_edit_and_misses_a_later_picture(api):
    api.add({f"late/{name}": picture(1) for name in "ab"})
    rows = b"id,label,year\nlate/a,old,1999\nlate/b,old,1999\nlate/c,old,1999\n"
    job = api.send_files(manifest=rows, more=True)
    api.ok("PATCH", "images/late/a", json={"label": None})
    api.ok("DELETE", "images/late/b")
    api.add({f"late/{name}": picture(2) for name in "bc"})
    outcomes = api.outcomes(api.add(job=job["id"]))
    assert outcomes == {"late/a": "updated", "late/b": "superseded", "late/c": "no_file"}
    assert [described(api, f"late/{name}") for name in "abc"] == [
        (None, {"year": "1999"}),
        (None, {}),
        (None, {}),
    ]


def test_the_row_of_a_refused_file_is_refused(api):
    api.add({"taken": picture(1), "mine": picture(1)}, b"id,label\ntaken,kept\n", source="here")
    job = api.send_files(manifest=b"id,label\ntaken,lost\n", source="there", more=True)
    job = api.add({"taken": picture(2)}, source="there", job=job["id"])
    assert (job["status"], api.outcomes(job)) == ("failed", {"taken": "id_taken"})
    job = api.send_files({"mine": b"broken"}, source="here", more=True)
    assert api.add(manifest=b"id,label\nmine,lost\n", job=job["id"])["status"] == "failed"
    api.add({"mine": picture(2)}, source="here")
    assert [described(api, name)[0] for name in ("taken", "mine")] == ["kept", None]


def test_a_file_that_failed_can_be_deleted_although_it_is_not_listed(api):
    assert api.add({"unreadable": b"broken"})["status"] == "failed"
    assert [api.delete("images/unreadable").status_code for _ in range(2)] == [204, 404]


def test_a_later_job_that_is_cancelled_or_fails_costs_an_earlier_one_nothing(api, stack):
    names = ["same", "cancelled", "broken"]
    stack.stop("extract")
    try:
        first = api.send_files(dict.fromkeys(names, picture(3)))
        second = api.send_files({"same": picture(3), "cancelled": picture(2)})
        third = api.send_files({"broken": b"broken"})
        api.ok("POST", f"/v1/jobs/{second['id']}/cancel")
    finally:
        stack.start("extract")
    assert api.outcomes(api.wait(first)) == dict.fromkeys(names, "indexed")
    assert api.wait(third)["status"] == "failed"
    assert {api.get(f"originals/{name}").content for name in names} == {picture(3)}


def test_a_moved_file_keeps_its_fields_and_is_not_extracted_again(api, stack, store, tmp_path):
    top = tmp_path / "top"
    for seed, name in enumerate(["cats/a.jpg", "cats/b.jpg", "cats/c.jpg", "cats/d.jpg"], 4):
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_bytes(picture(seed))
    with stack.client() as client:
        client.add(
            api.name, top, labels_from_folders=True, manifest={"top/cats/a.jpg": {"label": "lynx"}}
        )
    api.ok("PATCH", "images/top/cats/b.jpg", json={"metadata": {"year": 1999}})
    api.ok("PATCH", "images/top/cats/c.jpg", json={"label": "by hand"})
    stored = find_collection(store, api.name)
    for blob in store.blobs.walk(collection_path(stored.uid, "images")):
        if blob.path.endswith(".thumbnail") and (content := store.blobs.get(blob.path)):
            store.blobs.put(blob.path, content + b"made once")

    (top / "cats").rename(top / "dogs")
    (top / "dogs/c.jpg").rename(top / "dogs/renamed.jpg")
    (top / "dogs/d.jpg").unlink()
    stack.cli("add", api.name, top, "--labels-from-folders", "--prune", "--yes")
    assert {i: described(api, i) for i in api.ids() if i.startswith("top/")} == {
        "top/dogs/a.jpg": ("lynx", {}),
        "top/dogs/b.jpg": ("dogs", {"year": 1999}),
        "top/dogs/renamed.jpg": ("by hand", {}),
    }
    assert api.get("thumbnails/top/dogs/a.jpg").content.endswith(b"made once")
    assert api.get("originals/top/dogs/a.jpg").content == picture(4)
    assert api.found(picture(4), mode="match") == ["top/dogs/a.jpg"]


def test_metadata_that_nests_too_deep_is_refused(api):
    def nested(depth):
        return [nested(depth - 1)] if depth else 1

    deep = api.patch("images/0.jpg", json={"metadata": {"a": nested(198)}})
    assert code(deep)[0] == 400
    assert "32 levels" in deep.json()["error"]["message"]
    api.ok("PATCH", "images/0.jpg", json={"metadata": {"a": nested(31)}})
    assert api.image("0.jpg")["metadata"] == {"a": nested(31)}
