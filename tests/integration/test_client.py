"""The Python client against the real service."""

import pytest

from lookalike import JobError, LookalikeError
from lookalike.client import uploading
from tests.pictures import encode, scene

ODD_IDS = ["a b/#1?.jpg", '100%25 "quoted".jpg', "back\\slash\U0001f600.jpg", "cafe\u0301.jpg"]


def picture(seed: int) -> bytes:
    return encode(scene(seed, (320, 240)))


def test_odd_ids_survive_every_verb(client, collection):
    pictures = {name: picture(seed) for seed, name in enumerate(ODD_IDS)}
    manifest = {name: {"label": "odd", "n": n} for n, name in enumerate(ODD_IDS)}
    assert client.add(collection, pictures.items(), manifest=manifest).counts.indexed == 4
    assert client.wait_until_idle(collection).images == 4
    for n, (name, data) in enumerate(pictures.items()):
        stored = client.image(collection, name)
        assert (stored.label, stored.metadata) == ("odd", {"n": n})
        assert client.original(collection, name) == data
        assert client.search(collection, data, limit=1).results[0].id == stored.id
        assert stored.id not in [r.id for r in client.search(collection, id=name).results]

    first, *others = ODD_IDS
    changed = client.update(collection, first, label=None, metadata={"m": 1})
    assert (changed.label, changed.metadata) == (None, {"n": 0, "m": 1})
    assert client.remove(collection, others).counts.deleted == 3
    assert [image.id for image in client.images(collection)] == [first]


def test_many_requests_make_one_job_in_which_a_bad_file_fails_alone(
    client, collection, monkeypatch
):
    monkeypatch.setattr(uploading, "BATCH_FILES", 2)
    # Pictures take the path of huge files.
    monkeypatch.setattr("lookalike.client.files._MOST_IN_MEMORY", 1000)
    files = [("a.jpg", picture(0)), ("empty.jpg", b""), ("b.jpg", picture(1)), ("../c", b"c")]
    with pytest.raises(JobError, match="2 of 4 files failed") as raised:
        client.add(collection, iter(files))
    job = raised.value.job
    assert (job.status, job.counts.indexed) == ("partial", 2)
    assert [each.id for each in client.jobs(collection) if each.kind == "ingest"] == [job.id]
    causes = {item.id: item.error.code for item in client.job_items(job, "failed")}
    assert causes == {"empty.jpg": "empty_file", "../c": "invalid_id"}


def test_an_interrupted_add_closes_its_job_and_the_next_sends_the_rest(
    client, collection, monkeypatch
):
    monkeypatch.setattr(uploading, "BATCH_FILES", 1)
    files = [(f"{seed}.jpg", picture(seed)) for seed in range(3)]

    def interrupted():
        yield from files[:2]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        client.add(collection, interrupted())
    first = next(job for job in client.jobs(collection) if job.kind == "ingest")
    sent = client.wait(first, timeout=120).counts.indexed
    counts = client.add(collection, files).counts
    assert sent >= 1
    assert (counts.unchanged, counts.indexed) == (sent, 3 - sent)


def test_the_services_refusals_keep_their_codes(client, collection):
    with pytest.raises(LookalikeError) as raised:
        client.search(collection, picture(0))
    assert (raised.value.code, raised.value.status) == ("collection_not_found", 404)
