import unicodedata
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.parse import quote

import pytest

from lookalike.storage.servers.blobs import Blobs
from tests.api import code, picture, pictures
from tests.archives import tarred, zipped


@pytest.mark.parametrize("count", [1, 2, 10])
def test_a_small_collection_finds_its_own_pictures(api, count):
    files = pictures(range(count))
    job = api.add(files)
    assert (job["status"], job["counts"]["indexed"]) == ("succeeded", count)
    for mode in ("tfidf", "auto", "match", "similar"):
        assert [api.found(content, mode=mode)[0] for content in files.values()] == list(files)


def test_a_picture_is_found_as_soon_as_its_job_ends_and_not_once_deleted(api):
    api.add(pictures(range(3)))
    for seed in range(3, 6):
        api.add(pictures([seed]))
        assert api.found(picture(seed))[0] == f"{seed}.jpg"
        assert api.delete(f"images/{seed}.jpg").status_code == 204
        assert f"{seed}.jpg" not in api.found(picture(seed))
    assert code(api.get("images/4.jpg")) == (404, "image_not_found")
    assert api.idle()["images"] == 3


def test_a_bad_file_fails_alone_with_its_name_and_cause(api):
    bad = {"empty.jpg": b"", "words.jpg": b"not a picture", "cut.jpg": picture(1)[:700]}
    job = api.add(pictures([0]) | bad | {"trip/.DS_Store": b"x"})
    assert job["status"] == "partial"
    assert api.outcomes(job) == {
        "0.jpg": "indexed",
        "empty.jpg": "empty_file",
        "words.jpg": "not_an_image",
        "cut.jpg": "damaged_image",
        "trip/.DS_Store": "not_a_picture",
    }
    failed = list(api.listing(f"/v1/jobs/{job['id']}/items", status="failed"))
    assert [item["id"] for item in failed if item["id"] in item["error"]["message"]] == sorted(bad)
    again = api.wait(api.ok("POST", f"/v1/jobs/{job['id']}/retry"))
    assert again["counts"] == job["counts"]
    assert again["finished_at"] > job["finished_at"]


def test_a_job_of_nothing_but_bad_files_fails_and_leaves_no_model(api):
    job = api.add({"words.jpg": b"not a picture"})
    assert (job["status"], job["error"]["code"]) == ("failed", "all_files_failed")
    assert api.idle()["model"] is None
    answer = api.post("search", files={"image": ("q.jpg", picture(0))})
    assert code(answer) == (409, "model_not_ready")


def test_an_id_sent_again_is_unchanged_updated_or_replaced(api):
    api.add({"a": picture(0), "b": picture(1), "c": picture(2)}, b"id,label,year\nc,cat,2019\n")
    job = api.add({"a": picture(0), "b": picture(1), "c": picture(3)}, b"id,label\nb,dog\n")
    assert api.outcomes(job) == {"a": "unchanged", "b": "updated", "c": "indexed"}
    assert api.found(picture(3), mode="match") == ["c"]
    assert api.found(picture(2), mode="match") == []
    assert (api.image("c")["label"], api.image("c")["metadata"]) == ("cat", {"year": "2019"})
    assert api.get("originals/c").content == picture(3)


def test_unchanged_files_do_not_count_towards_the_rate(api):
    api.add(pictures(range(3)))
    assert api.add(pictures(range(3)))["rate"] is None


def test_the_old_picture_stays_if_its_replacement_fails(api):
    api.add({"a": picture(0)}, b"id,label\na,old\n")
    assert api.add({"a": b"broken"}, b"id,label\na,new\n")["status"] == "failed"
    assert api.found(picture(0), mode="match") == ["a"]
    assert (api.get("originals/a").content, api.image("a")["label"]) == (picture(0), "old")


def test_two_different_files_never_silently_take_one_id(api):
    parts = [("images", ("a", picture(0))), ("images", ("a", picture(1)))]
    job = api.wait(api.ok("POST", "images", files=parts, data={"source": "here"}))
    assert (job["counts"]["indexed"], job["counts"]["failed"]) == (1, 1)
    assert api.outcomes(api.add({"a": picture(0)}, source="there")) == {"a": "unchanged"}
    assert api.outcomes(api.add({"a": picture(2)}, source="there")) == {"a": "id_taken"}
    assert api.get("originals/a").content == picture(0)
    assert api.outcomes(api.add({"a": picture(2)}, source="there", replace=True)) == {
        "a": "indexed"
    }


def test_only_one_upload_continues_an_earlier_one(api):
    first = api.add({"a": b"Not a picture"}, labels_from_folders=True)
    second = api.add({"a": b"Nor this"}, continues=first["id"])
    assert (first["labels_from_folders"], second["labels_from_folders"]) == (True, False)
    assert api.wait(first)["continued_by"] == second["id"]
    parts, fields = [("images", ("a", picture(0)))], {"continues": first["id"]}
    assert code(api.post("images", files=parts, data=fields)) == (409, "job_closed")


def test_many_requests_make_one_job_and_may_be_repeated(api):
    job = api.send_files(manifest=b"id,label\n1.jpg,early\nnone.jpg,lost\n", more=True)
    for seeds in ([0], [0], [1, 2]):
        assert api.send_files(pictures(seeds), job=job["id"], more=True)["finished_at"] is None
    job = api.add(manifest=b"id,label\n0.jpg,late\n", job=job["id"])
    assert api.outcomes(job) == dict.fromkeys(pictures(range(3)), "indexed") | {
        "none.jpg": "no_file"
    }
    assert [image["label"] for image in api.listing("images")] == ["late", "early", None]
    late = api.post("images", files={"images": ("3.jpg", picture(3))}, data={"job": job["id"]})
    assert code(late) == (409, "job_closed")


def test_a_manifest_alone_merges_fields_and_an_empty_cell_removes_one(api):
    api.add(pictures([0, 1]), b"id,label,code,place\n0.jpg,cat,00123,Oslo\n")
    job = api.add(manifest="\ufeffID;place;town\n0.jpg;;Rome\n1.jpg;;\n".encode())
    assert api.outcomes(job) == {"0.jpg": "updated", "1.jpg": "unchanged"}
    image = api.image("0.jpg")
    assert (image["label"], image["metadata"]) == ("cat", {"code": "00123", "town": "Rome"})


@pytest.mark.parametrize("pack", [zipped, partial(tarred, compression="gz")], ids=["zip", "tgz"])
def test_an_archive_is_unpacked_and_every_entry_accounted_for(api, pack):
    entries = {"a/0.jpg": picture(0), "a/1.jpg": picture(1), "__MACOSX/a/._0.jpg": b"x"}
    entries |= {"../out.jpg": picture(2), "inner.zip": zipped({"x.jpg": picture(3)})}
    job = api.add({"photos": pack(entries)}, b"id,label\na/1.jpg,one\n")
    assert api.outcomes(job) == {
        "a/0.jpg": "indexed",
        "a/1.jpg": "indexed",
        "__MACOSX/a/._0.jpg": "not_a_picture",
        "../out.jpg": "invalid_id",
        "inner.zip": "not_a_picture",
    }
    assert api.image("a/1.jpg")["label"] == "one"


def test_a_damaged_archive_fails_alone(api):
    job = api.add(pictures([0]) | {"cut.zip": zipped(pictures([1, 2]))[:-200]})
    assert api.outcomes(job) == {"0.jpg": "indexed", "cut.zip": "damaged_archive"}


def test_a_bucket_prefix_is_imported_with_its_manifest(api, stack, collection):
    bucket = Blobs(stack.settings, collection)
    bucket.create()
    files = {"in/0.jpg": picture(0), "in/x/1.jpg": picture(1), "out/2.jpg": picture(2)}
    files |= {"in/more.zip": zipped(pictures([3])), "in/list.csv": b"file,label\nx/1.jpg,one\n"}
    for path, content in files.items():
        bucket.put(path, content)
    source = {"bucket": collection, "prefix": "in/", "manifest": "in/list.csv", "id_column": "file"}
    job = api.wait(api.ok("POST", "imports", json=source))
    assert (job["kind"], job["status"]) == ("import", "succeeded")
    assert api.ids() == ["0.jpg", "3.jpg", "x/1.jpg"]
    assert api.image("x/1.jpg")["label"] == "one"
    assert code(api.post("imports", json={"bucket": stack.settings.s3_bucket})) == (
        403,
        "forbidden",
    )
    assert code(api.post("imports", json={"bucket": "no-such"})) == (404, "bucket_not_found")


def test_awkward_ids_survive_upload_url_search_and_delete(api):
    ids = [
        "a b/c d.jpg",
        "café 🐈.jpg",
        "#?&=+%41.jpg",
        'it\'s "x".jpg',
        "a\\b.jpg",
        "00123",
        "null",
    ]
    sent = [unicodedata.normalize("NFD", image_id) for image_id in ids]
    api.add({image_id: picture(seed) for seed, image_id in enumerate(sent)})
    assert api.ids(limit=2) == sorted(ids, key=str.encode)
    for seed, (image_id, decomposed) in enumerate(zip(ids, sent, strict=True)):
        (result,) = api.search(picture(seed), mode="match")["results"]
        assert result["id"] == image_id
        assert api.get(result["thumbnail_url"]).headers["Content-Type"] == "image/jpeg"
        others = api.ok("POST", "search", data={"id": decomposed})["results"]
        assert {other["id"] for other in others} == set(ids[seed + 1 :])
        api.ok("DELETE", f"images/{quote(decomposed)}")
    assert api.ids() == []


def test_a_cancelled_job_indexes_nothing_more(api):
    api.add(pictures([0]))
    job = api.send_files({f"{n}.jpg": picture(1 + n % 3) for n in range(1, 200)}, more=True)
    job = api.wait(api.ok("POST", f"/v1/jobs/{job['id']}/cancel"))
    assert job["status"] == "cancelled"
    assert job["counts"]["skipped"] > 0
    assert api.idle()["images"] == 1 + job["counts"]["indexed"]
    api.ok("DELETE")


def test_a_small_job_is_not_stuck_behind_a_large_one(api):
    api.add(pictures([0]))
    large = api.send_files({f"large/{n}.jpg": picture(1 + n % 3) for n in range(500)})
    assert api.add(pictures([7]))["status"] == "succeeded"
    assert api.ok("GET", f"/v1/jobs/{large['id']}")["counts"]["queued"] > 0
    api.ok("DELETE")


def test_concurrent_edits_of_one_image_are_all_kept(api):
    api.add(pictures([0]))
    with ThreadPoolExecutor(4) as pool:
        edits = ({"metadata": {f"field{n}": n}} for n in range(12))
        list(pool.map(lambda edit: api.ok("PATCH", "images/0.jpg", json=edit), edits))
    assert api.image("0.jpg")["metadata"] == {f"field{n}": n for n in range(12)}


def test_an_original_can_only_be_a_download(api):
    api.add({"x": picture(0) + b"<script>alert(1)</script>"}, ids="<b>")
    headers = api.get(f"originals/{quote('<b>')}").headers
    assert headers["Content-Type"] == "image/jpeg"
    assert headers["Content-Disposition"] == "attachment; filename*=UTF-8''%3Cb%3E"
    assert "sandbox" in headers["Content-Security-Policy"]
    assert headers["X-Content-Type-Options"] == "nosniff"
