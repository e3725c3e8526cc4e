"""How well the second of a long shot and the region of a long picture are found.

    python -m tests.benchmarks.places DATA_DIR [--seed N] [--only films chats panoramas]

DATA_DIR holds `formats/video`, `buildings`, `wang`, `logos`, `receipts` and `captions`. All goes
through the gateway of a stack of the benchmark's own. Searches by text use the default model.
"""

import argparse
import csv
import io
import tempfile
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

from lookalike.api.names import DEFAULT_MODEL
from lookalike.service.settings import Settings
from tests.benchmarks import long_files
from tests.media import video
from tests.pictures import encode
from tests.stack import Stack

FRAMES, PANORAMAS, CHATS, PHOTOS_IN_CHAT = 20, 20, 4, 10
# Verification must not be cut short on a busy machine.
PATIENT = {"limit": 1, "timeout_ms": 50_000}


def photos(folder, count, rng):
    paths = rng.choice(sorted(folder.rglob("*.jpg")), count, replace=False)
    return [Image.open(path).convert("RGB") for path in paths]


def captioned(data, count, rng):
    with (data / "captions/captions.csv").open(encoding="utf-8") as file:
        rows = [list(row.values()) for row in csv.DictReader(file)]
    chosen = (rows[number] for number in rng.choice(len(rows), count, replace=False))
    return [
        (Image.open(data / "captions/index" / id).convert("RGB"), text) for id, text, *_ in chosen
    ]


def add(client, name, files, model=None):
    client.configure(name, embedding_model=model)
    client.add(name, list(files.items()))
    client.wait_until_idle(name)


def others(data, count, rng):
    return {f"{n}.jpg": encode(p) for n, p in enumerate(photos(data / "wang/index", count, rng))}


def films(client, data, rng):
    clips = {path.stem: long_files.clip(path) for path in sorted(data.glob("formats/video/*"))}
    made = {f"{name}, slowed": long_files.slowed(frames) for name, frames in clips.items()}
    made["lecture"] = long_files.lecture(clips["book"], rng)
    visitors = captioned(data, 4, rng)
    for number, ground in enumerate(photos(data / "buildings/index", len(visitors), rng)):
        visitor = visitors[number][0]
        made[f"camera {number}"] = long_files.watched(ground, [*clips.values()], visitor, rng)
    files = {name: video(each, rate=long_files.RATE, key_frames=100) for name, each in made.items()}
    add(client, "films", files | others(data, 30, rng), DEFAULT_MODEL)
    for name, content in files.items():
        placed = {"whole": 0, "cropped": 0}
        for number, (seconds, frame) in enumerate(_frames(content, rng)):
            views = {"whole": frame.resize((640, 360)), "cropped": ImageOps.crop(frame, 20)}
            for kind in ["whole", "cropped"][: 2 - number % 2]:
                (first,) = client.search(
                    "films", encode(views[kind], quality=80), **PATIENT
                ).results
                placed[kind] += first.id == name and abs(first.part.seconds - seconds) <= 1
        print(
            f"{name}: {client.image('films', name).parts} parts; within a second, "
            f"{placed['whole']} of {FRAMES} frames and {placed['cropped']} of {FRAMES // 2} cropped"
        )
    found = 0
    for number, (_, text) in enumerate(visitors):
        (first,) = client.search("films", text=text, mode="similar", limit=1).results
        found += first.id == f"camera {number}" and 40 <= first.part.seconds < 46
    print(f"Visitors found first by text, during their visit: {found} of {len(visitors)}")


def _frames(content, rng):
    chosen = rng.choice(long_files.SECONDS * long_files.RATE, FRAMES, replace=False)
    with av.open(io.BytesIO(content)) as container:
        for number, frame in enumerate(container.decode(video=0)):
            if number in chosen:
                yield frame.time, frame.to_image()


def chats(client, data, rng):
    sent = photos(data / "logos/index", CHATS * PHOTOS_IN_CHAT, rng)
    held = {f"{number}.webp": sent[number::CHATS] for number in range(CHATS)}
    files = {name: encode(long_files.chat(held[name], rng), "WEBP", method=0) for name in held}
    receipts = {path.name: _on_long_paper(path) for path in sorted(data.glob("receipts/*.jpg"))}
    add(client, "chats", files | receipts | others(data, 100, rng))
    matched = 0
    for name, photo in ((chat, each) for chat in held for each in held[chat]):
        (first,) = client.search("chats", encode(photo), **PATIENT).results
        matched += (first.id, first.verdict) == (name, "match")
    print(f"Photos that match their chat first: {matched} of {len(sent)}")
    wrong = sum(
        len(client.search("chats", id=name, mode="match").results) for name in receipts | files
    )
    print(f"Matches among the chats and {len(receipts)} receipts: {wrong}")


def _on_long_paper(path):
    """So that it gets regions. Receipts of one shop share their header, and must not match."""
    receipt = Image.open(path).convert("RGB")
    size = receipt.width, 3 * receipt.width
    return encode(ImageOps.pad(receipt, size, color="white", centering=(0, 0)))


def panoramas(client, data, rng):
    things, files = captioned(data, PANORAMAS, rng), {}
    for number, (thing, _) in enumerate(things):
        scenery = photos(data / "buildings/index", 11, rng)
        files[f"p{number}.jpg"] = encode(long_files.panorama(thing, scenery, 1 + number % 2, rng))
    add(client, "panoramas", files | others(data, 50, rng), DEFAULT_MODEL)
    firsts = [client.search("panoramas", text=text, mode="similar", limit=1) for _, text in things]
    found = [answer.results[0].id == name for answer, name in zip(firsts, files, strict=True)]
    for rows in (1, 2):
        right = found[rows - 1 :: 2]
        print(
            f"Panoramas of {rows} x {12 // rows} found first by text: {sum(right)} of {len(right)}"
        )


def main():
    benchmarks = {each.__name__: each for each in (films, chats, panoramas)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=benchmarks, default=list(benchmarks))
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as home,
        Stack(Path(home), model_cache=Settings().model_cache) as stack,
        stack.client() as client,
    ):
        for name in options.only:
            benchmarks[name](client, options.data, np.random.default_rng(options.seed))


if __name__ == "__main__":
    main()
