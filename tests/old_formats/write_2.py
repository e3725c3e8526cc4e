"""Writes `format_2.tar.xz`: all that the second release stored of a small service, and its answers.

Run it from a checkout of commit ccd5d74:

    ORT_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_TELEMETRY=1 PYTHONPATH=.:shared:services:workers \\
        python PATH/TO/write_2.py
"""

import hashlib
import io
import json
import os
import tempfile
import zipfile
from pathlib import Path

from PIL import Image
from questions import PAGES, QUERIES, answers, drawn
from saving import save, server_files

from lookalike.storage.servers.blobs import Blobs
from tests import tiny_model
from tests.api import Api
from tests.media import several
from tests.pictures import encode
from tests.stack import Stack

MODIFIED = 1_700_000_000
SOURCE = {"source": "camera"}


def opened(seed):
    return Image.open(io.BytesIO(drawn(seed)))


def write(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(drawn(seed))
    os.utime(path, (MODIFIED, MODIFIED))


def fill_photos(stack, client, api):
    exif = Image.Exif()
    exif[0x010F], exif[0x0110] = "Acme", "One"
    files = {f"{seed}.jpg": drawn(seed) for seed in range(6)} | {
        "copy.jpg": drawn(0),
        "pages.pdf": several(map(opened, PAGES), "PDF", resolution=600),
        "1.jpg": encode(opened(1), exif=exif, quality=90),
    }
    rows = "".join(f"{n}.jpg,{'odd' if n % 2 else 'even'},{n}.50\n" for n in range(6))
    client.configure("photos", embedding_model=tiny_model.NAME)
    api.add(files, f"id,label,price\n{rows}", **SOURCE)
    client.update("photos", "3.jpg", metadata={"place": "Oslo"})
    assert client.wait_until_idle("photos").embedding.state == "ready"
    client.scan_duplicates("photos")
    client.backup("photos", stack.home / "backup.tar")


def fill_archive(client, folder):
    """One picture stays, since a model that is learned from more is much larger."""
    write(folder / "2019/a.jpg", 20)
    write(folder / "removed.jpg", 21)
    client.add_in_place("archive", folder)
    client.update("archive", "nas/2019/a.jpg", metadata={"place": "Oslo"})
    client.remove("archive", "nas/removed.jpg")
    client.wait_until_idle("archive")


def queue(client, api, folder):
    """The ids of jobs that stay queued while no extract pool runs."""
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as zipped:
        zipped.writestr("zipped.jpg", drawn(11))
    move = {
        "id": "moved.jpg",
        "moved_from": "2.jpg",
        "sha256": hashlib.sha256(drawn(2)).hexdigest(),
    }
    declared = {"declared": ("declared.json", json.dumps([move]))}
    write(folder / "new.jpg", 22)
    jobs = {
        "upload": api.send_files({"queued.jpg": drawn(10)}, "id,label\nqueued.jpg,a\n", **SOURCE),
        "replacement": api.send_files({"4.jpg": drawn(9)}, **SOURCE),
        "move": api.ok("POST", "images", files=declared, data=SOURCE),
        "archive": api.send_files({"more.zip": archive.getvalue()}, "id,label\nzipped.jpg,b\n"),
        "manifest": api.send_files(manifest="id,place\n1.jpg,Oslo\n"),
        "deletion": api.ok("POST", "deletions", json={"ids": ["5.jpg"]}),
        "sync": client.sync("archive", wait=False).model_dump(),
    }
    assert not any(client.job(job["id"]).finished_at for job in jobs.values())
    return {name: job["id"] for name, job in jobs.items()}


def stored(stack, folder):
    with stack.client() as client, Api(stack, "photos") as api:
        fill_photos(stack, client, api)
        fill_archive(client, folder)
        facts = {
            "key": client.create_key("reader", collection="photos").key,
            "duplicates": [group.ids for group in client.duplicates("photos", scan=False)],
            "backup": answers(stack, "photos"),
            "modified": MODIFIED,
        }
        stack.stop("extract")
        facts["jobs"] = queue(client, api, folder)
        facts["stopped"] = {name: answers(stack, name) for name in QUERIES}
        for part in ("gateway", "cluster", "train", "search"):
            stack.stop(part)
        files = server_files(Blobs(stack.settings), stack.settings.redis_url)

        # What the old release makes of its queue is what the new one should make of it.
        for part in ("gateway", "extract", "cluster", "train", "search"):
            stack.start(part)
        stack.wait_until_ready()
        facts["outcomes"] = {
            name: api.outcomes(api.wait({"id": job})) for name, job in facts["jobs"].items()
        }
        for name in QUERIES:
            client.wait_until_idle(name)
        facts["finished"] = {name: answers(stack, name) for name in QUERIES}
    for path in sorted(folder.rglob("*.jpg")):
        files[f"disk/{path.relative_to(folder.parent)}"] = path.read_bytes()
    backup = (stack.home / "backup.tar").read_bytes()
    return files | {"backup.tar": backup, "facts.json": json.dumps(facts).encode()}


with tempfile.TemporaryDirectory() as scratch:
    root = Path(scratch).resolve()
    with tiny_model.Hub(tiny_model.write_model(root / "model")) as hub:
        os.environ["HF_ENDPOINT"] = hub.url
        with Stack(root / "home", source_roots=root) as stack:
            files = stored(stack, root / "nas")
assert files["bucket/format"] == b"2"
for name, content in files.items():
    # The test puts a folder of its own in this one's place.
    if name.endswith((".record", ".json")):
        files[name] = content = content.replace(bytes(root), b"/ROOT")
    assert root.name.encode() not in content, name
save(2, files)
