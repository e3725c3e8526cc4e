"""Reading printed text, against RapidOCR's defaults, and what it adds to a photo's indexing.

    python -m tests.benchmarks.printed DATA_DIR [--only reading glance indexing]

DATA_DIR holds `printed`, `logos`, `buildings`, `ukbench` and `wang`. The reader was tuned on the
pictures of `printed` at even places, so those at odd places are used. Times are processor times.
"""

import argparse
import random
import re
import tempfile
import time
from collections import Counter
from contextlib import suppress
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import psutil

from lookalike.api.names import DEFAULT_MODEL
from lookalike.service.settings import Settings
from lookalike.signals.text.reading import glance, read
from lookalike.signals.text.signal import SIGNAL
from lookalike.vision.decoding import open_media
from lookalike.vision.picture import Picture
from lookalike.vision.thumbnails import make_thumbnail, open_thumbnail
from tests.stack import Stack

PHOTOS = {"logos": 30, "buildings": 40, "ukbench": 40, "wang": 60}
# So few more that the collection does not learn again.
FIRST, MORE = 132, 32


@cache
def defaults():
    from rapidocr import RapidOCR

    threads = "EngineConfig.onnxruntime.intra_op_num_threads"
    return RapidOCR(params={"Global.log_level": "error", threads: 1})


def decoded(path, side=SIGNAL.side):
    with path.open("rb") as file, open_media(file) as media:
        return media.still().picture(side=side)


def thumbnail(path):
    picture = decoded(path, 1024)
    return open_thumbnail(make_thumbnail(picture), picture.width, picture.height)


def ours(path, small):
    return [] if glance(small, 1) else read(decoded(path), 1).lines


def theirs(path):
    return defaults()(path).txts or ()


def timed(work, *arguments):
    started = time.process_time()
    return work(*arguments), time.process_time() - started


def words(lines, least=1):
    return Counter(re.findall(rf"\w{{{least},}}", " ".join(lines).lower()))


def photos(data, name):
    return random.Random(7).sample(sorted(data.glob(f"{name}/index/*/*")), PHOTOS[name])


def reading(data):
    """A screenshot has no transcription, so words of 3 letters or more are only counted."""
    paths = sorted(data.glob("printed/*.jpg"))
    ours(paths[0], thumbnail(paths[0])), theirs(paths[0])
    for kind in ("receipt", "screen"):
        chosen, seconds, found = [p for p in paths[1::2] if kind in p.name], Counter(), Counter()
        for number, path in enumerate(chosen):
            results = {"ours": timed(ours, path, thumbnail(path)), "defaults": timed(theirs, path)}
            turned = np.rot90(decoded(path).pixels, 1 + number % 3).copy()
            results["ours, turned"] = timed(lambda t=turned: read(Picture.from_pixels(t), 1).lines)
            if kind == "receipt":
                truth = words([path.with_suffix(".txt").read_text()])
            else:
                truth = words(results["ours"][0], 3) | words(results["defaults"][0], 3)
            found["all"] += truth.total()
            for name, (lines, spent) in results.items():
                found[name] += (words(lines) & truth).total()
                seconds[name] += spent / len(chosen)
        for name, spent in seconds.items():
            share = f"{found[name]} of {found['all']} words ({found[name] / found['all']:.3f})"
            speed = f"{spent:.2f} s, {seconds['defaults'] / spent:.2f} times as fast"
            print(f"{len(chosen)} of {kind}, {name}: {share}, {speed}")


def glances(data):
    """A photo counts as having print if the defaults are sure of a line of 3 letters or more."""
    for name in PHOTOS:
        opened, seconds = {True: [], False: []}, []
        for path in photos(data, name):
            found, small = defaults()(path), thumbnail(path)
            lines = zip(found.txts or (), found.scores or (), strict=True)
            has_print = any(len(text) >= 3 and score > 0.9 for text, score in lines)
            opened[has_print].append(glance(small, 1) is None)
            seconds += [] if has_print else [timed(ours, path, small)[1]]
        shares = [f"{sum(opened[each])} of {len(opened[each])}" for each in (True, False)]
        print(f"{name}: read {shares[0]} with print, and {shares[1]} without", end=", ")
        print(f"which took {1000 * np.mean(seconds):.0f} ms each")


def indexing(data):
    """All of a stack's processes, until idle: adding photos, and then switching reading on."""
    paths = sorted(data.glob("wang/index/*/*"))
    random.Random(7).shuffle(paths)
    paths = [path for path in paths if path.parent.name != "buses"]  # They bear print.
    settings = {"embedding_model": DEFAULT_MODEL, "model_cache": Settings().model_cache}
    with (
        tempfile.TemporaryDirectory() as home,
        Stack(Path(home), **settings) as stack,
        stack.client() as client,
    ):

        def spent():
            total = 0
            for pid in stack.pids():
                with suppress(psutil.NoSuchProcess):
                    total += sum(psutil.Process(pid).cpu_times()[:4])
            return total

        def until_idle(name, action):
            before = spent()
            action()
            client.wait_until_idle(name)
            return 1000 * (spent() - before)

        def add(name, count):
            chosen = [paths.pop() for _ in range(count)]
            files = [(f"{path.parent.name}-{path.name}", path.read_bytes()) for path in chosen]
            return until_idle(name, lambda: client.add(name, files))

        client.configure("warm", read_text=True)
        add("warm", 40)
        add("photos", FIRST)
        plain = add("photos", MORE) / MORE
        added = until_idle("photos", lambda: client.configure("photos", read_text=True))
    added /= FIRST + MORE
    print(f"A photo: {plain:.0f} ms to index, and {added:.0f} ms to read, {added / plain:+.1%}")


def main():
    parts = {"reading": reading, "glance": glances, "indexing": indexing}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    for name in arguments.only:
        parts[name](arguments.data)


if __name__ == "__main__":
    main()
