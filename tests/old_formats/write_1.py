"""Writes `format_1.tar.xz`: all that the first release stored of a small service.

Run it from a checkout of commit 421c00e, with that commit installed:

    PYTHONPATH=. python PATH/TO/write_1.py
"""

import io
import json
import tempfile
import zipfile
from pathlib import Path

from lookalike.storage.blobs import Blobs
from PIL import Image
from saving import save, server_files

from tests.api import Api, picture, pictures
from tests.stack import Stack


def saved(seeds, format, **options):
    first, *others = (Image.open(io.BytesIO(picture(seed))) for seed in seeds)
    first.save(file := io.BytesIO(), format, append_images=others, **options)
    return file.getvalue()


def fill(stack):
    exif = Image.Exif()
    exif[0x010F], exif[0x0110] = "Acme", "One"
    files = pictures(range(6)) | {
        "copy.jpg": picture(0),
        "pages.tif": saved([6, 7], "TIFF", save_all=True, compression="jpeg"),
        "camera.jpg": saved([8], "JPEG", exif=exif),
    }
    rows = {f"{n}.jpg": {"label": "odd" if n % 2 else "even", "price": f"{n}.50"} for n in range(6)}
    with stack.client() as client, Api(stack, "photos") as api:
        client.add("photos", files.items(), manifest=rows)
        client.wait_until_idle("photos")
        client.add("photos", [("4.jpg", picture(9))])
        client.remove("photos", "5.jpg")
        client.update("photos", "3.jpg", metadata={"place": "Oslo"})
        client.scan_duplicates("photos")
        client.configure("paper", preset="paper")
        client.add("paper", pictures(range(3)).items())
        for name in ("photos", "paper"):
            client.wait_until_idle(name)
        client.backup("photos", stack.home / "backup.tar")
        facts = {
            "key": client.create_key("reader", collection="photos").key,
            "records": [image.model_dump(mode="json") for image in client.images("photos")],
        }
        # These stay queued.
        stack.stop("extract")
        with zipfile.ZipFile(archive := io.BytesIO(), "w") as zipped:
            zipped.writestr("zipped.jpg", picture(11))
        queued = {"queued.jpg": picture(10), "more.zip": archive.getvalue()}
        facts["job"] = api.send_files(queued, "id,label\nqueued.jpg,a\nzipped.jpg,b\n")["id"]
    return facts


with tempfile.TemporaryDirectory() as home, Stack(Path(home)) as stack:
    files = {"facts.json": json.dumps(fill(stack)).encode()}
    files["backup.tar"] = (stack.home / "backup.tar").read_bytes()
    save(1, server_files(Blobs(stack.settings), stack.settings.redis_url) | files)
