"""A job accounts for every file that its sender chose, also when it is cut short."""

from tests.api import code, pictures


def unsent(api, job):
    return [item["id"] for item in api.listing(f"/v1/jobs/{job['id']}/unsent", limit=2)]


def test_a_job_that_never_got_all_of_its_files_is_not_done(api):
    job = api.send_files(more=True)
    path, names = f"/v1/jobs/{job['id']}/unsent", [f"{n}.txt" for n in range(5)]
    for _ in range(2):
        assert api.ok("POST", path, json={"ids": names})["unsent"] == 5
    for _ in range(2):
        files = {"1.txt": b"A note", "other.txt": b"Another"}
        assert api.send_files(files, job=job["id"], more=True)["unsent"] == 4
    job = api.add(job=job["id"])
    assert (job["status"], job["counts"]["failed"]) == ("partial", 0)
    assert unsent(api, job) == ["0.txt", "2.txt", "3.txt", "4.txt"]
    assert code(api.post(path, json={"ids": ["late.txt"]})) == (409, "job_closed")


def test_a_cancelled_job_lists_all_the_files_that_it_counts_as_skipped(api):
    # While its job is open, a new collection waits for more pictures before it indexes any.
    job = api.send_files(pictures(range(5)) | {"a.txt": b"A note"}, more=True)
    job = api.ok("POST", f"/v1/jobs/{job['id']}/cancel")
    items = f"/v1/jobs/{job['id']}/items"
    assert list(api.listing(items, status="queued")) == []
    skipped = {item["id"]: item for item in api.listing(items, status="skipped", limit=4)}
    assert len(skipped) == job["counts"]["skipped"] == 6
    assert (skipped["0.jpg"]["status"], skipped["0.jpg"]["error"]["code"]) == (
        "skipped",
        "cancelled",
    )
