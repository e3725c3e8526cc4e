"""What is deleted really leaves the stores."""

import subprocess

from lookalike.storage.collections import find_collection
from lookalike.storage.layout import Name, collection_key, collection_path
from lookalike.storage.search.index import IndexStore
from tests.api import code, eventually, picture, pictures
from tests.archives import zipped
from tests.objects import stored_objects


def indexed_entries(stored):
    index = IndexStore(stored)
    return [entry for number in index.snapshot().segments for entry in index.entries(number)]


def test_a_deletion_job_ends_when_bytes_features_and_metadata_are_gone(api, stack, store):
    api.add(pictures(range(4)), b"id,owner\n1.jpg,secret-owner\n2.jpg,secret-owner\n")
    api.idle()
    job = api.wait(api.ok("POST", "deletions", json={"filter": {"owner": "secret-owner"}}))
    assert (job["status"], job["counts"]["deleted"]) == ("succeeded", 2)
    stored = find_collection(store, api.name)
    objects = stored_objects(store, collection_path(stored.uid))
    for trace in (b"secret-owner", b"1.jpg", picture(1), picture(2)):
        assert not [path for path, content in objects.items() if trace in content]
    assert sum(Name.of(path).kind.startswith("features") for path in objects) == 2
    assert "secret-owner" not in str(store.redis("HVALS", stored.key("records")))
    assert len(indexed_entries(stored)) == 2
    assert sum(Name.of(path).kind == "columns" for path in objects) == len(
        IndexStore(stored).snapshot().segments
    )
    assert sorted(api.found(picture(1))) == ["0.jpg", "3.jpg"]
    search_log = ["grep", "-rq", "secret-owner", stack.home / "redis"]
    eventually(lambda: subprocess.run(search_log).returncode == 1)


def test_a_deletion_covers_uploads_and_archives_that_are_still_queued(api, stack):
    api.add(pictures([0]))
    stack.stop("extract")
    try:
        upload = api.send_files(pictures([1, 2]) | {"more.zip": zipped(pictures([3, 4]))})
        deletion = api.ok("POST", "deletions", json={"ids": ["1.jpg", "3.jpg", "5.jpg", "6.jpg"]})
        later = api.send_files(pictures([5]))
    finally:
        stack.start("extract")
    outcomes = api.outcomes(api.wait(deletion))
    assert [outcomes[f"{n}.jpg"] for n in (1, 3, 6)] == ["deleted", "deleted", "image_not_found"]
    assert {api.wait(job)["status"] for job in (upload, later)} == {"succeeded"}
    assert api.ids() == ["0.jpg", "2.jpg", "4.jpg", "5.jpg"]


def test_an_emptied_bin_and_an_old_generation_are_erased(api, store):
    api.add({"a": picture(0)})
    api.add({"a": picture(1)})
    api.wait(api.ok("DELETE", "bin"))
    api.wait(api.ok("POST", "retrain"))
    api.idle()
    stored = find_collection(store, api.name)

    def kinds():
        return [Name.of(blob.path).kind for blob in store.blobs.walk(collection_path(stored.uid))]

    eventually(lambda: kinds().count("original") == kinds().count("generation") == 1)
    assert kinds().count("model") == len(stored.state().serving.components)


def test_a_deleted_collection_leaves_nothing_and_its_name_starts_afresh(api, store):
    api.add(pictures(range(2)))
    uid = find_collection(store, api.name).uid
    job = api.ok("DELETE")
    assert code(api.get("")) == (404, "collection_not_found")
    api.add(pictures([2]))
    assert api.wait(job)["status"] == "succeeded"
    eventually(lambda: not any(store.blobs.walk(collection_path(uid))))
    eventually(lambda: not store.redis("KEYS", collection_key(uid, "*")))
    assert api.found(picture(0)) == ["2.jpg"]


def test_a_mistyped_filter_erases_nothing_and_a_dry_run_counts(api, stack):
    api.add(pictures(range(3)), b"id,owner\n1.jpg,ann\n2.jpg,ann\n")
    for mistyped, refusal in [
        ({"format": {"not": "JPEG"}}, "unknown_field"),
        ({"any": [{"owner": "ann"}, {"colour": None}]}, "unknown_field"),
        ({"owner": {"not": "anne"}}, "invalid_filter"),
    ]:
        assert code(api.post("deletions", json={"filter": mistyped})) == (400, refusal)
    said = stack.cli("remove", api.name, "--filter", '{"owner": "ann"}', "--dry-run").stdout
    assert f"2 pictures of the 3 in {api.name}:\n  1.jpg\n  2.jpg\n" in said
    by_ids = api.ok("POST", "deletions/preview", json={"ids": ["0.jpg", "9.jpg"]})
    assert (by_ids.pop("binned"), by_ids.pop("binned_ids")) == (0, [])
    assert by_ids == {"images": 1, "of": 3, "ids": ["0.jpg"], "unknown": ["9.jpg"]}
    assert len(api.ids()) == 3
    job = api.ok("POST", "deletions", json={"filter": {"id": {"prefix": ""}}})
    assert job["selected"] == api.wait(job)["counts"]["deleted"] == 3
