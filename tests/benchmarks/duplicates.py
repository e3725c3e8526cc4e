"""Whether the scan for duplicates is safe, complete and quick, on pictures that it draws itself.

    python -m tests.benchmarks.duplicates [groups] [crowd] [pairs] [spares] [--photos FOLDER ...]

`groups` scans families whose members differ in one small way, with a harmless copy of some members.
`crowd` scans one photo under hundreds of small tags. Both go through the gateway of a running
stack, into scratch collections that are deleted afterwards. `pairs` needs no stack: it gives single
pairs to the test itself, so that no better rival can save a copy from the wrong picture. Nor does
`spares`, which asks which file of a pair is kept, and whether the other is a certain spare.
"""

import argparse
import io
import itertools
import math
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter
from PIL.ExifTags import Base

from lookalike import Client
from lookalike.retrieval.duplicates.confirming import Original, confirm
from lookalike.retrieval.duplicates.keeping import judge
from lookalike.vision.decoding import open_media
from tests import near_misses
from tests.near_misses import (
    KINDS,
    MARKS,
    MEMBERS,
    SCALES,
    invoice,
    marked_pair,
    saved,
    saved_again,
    screen,
)
from tests.pictures import encode, scene

_CROWD, _COPIES_IN_CROWD = 500, 20
_COPIES: dict[str, Callable[[bytes, np.random.Generator], bytes]] = {
    "Saved again as above": saved_again,
    "By OpenCV": near_misses.by_opencv,
    "By FFmpeg": near_misses.by_ffmpeg,
    "In linear light": near_misses.in_linear_light,
    "As a thumbnail of 128 pixels": near_misses.as_thumbnail,
    "As WebP at quality 60 to 90": near_misses.as_webp,
    "As GIF": near_misses.as_gif,
    "As AVIF": near_misses.as_avif,
    "By a filter that the test lacks": near_misses.by_another_filter,
}


def families(count: int, seed: int) -> dict[str, bytes]:
    """Files named `KIND/FAMILY/MEMBER`, and `KIND/FAMILY/MEMBER/copy` for every other one."""
    rng, files = np.random.default_rng(seed), {}
    for number, (kind, draw) in enumerate(KINDS.items()):
        # A large picture costs thirty small ones.
        for family in range(math.ceil(count / 4) if draw in (invoice, screen) else count):
            for member in range(MEMBERS):
                name = f"{kind}/{family}/{member}"
                files[name] = saved(draw(1000 * seed + 100 * number + 2 * family, member), rng)
                if member % 2:
                    files[f"{name}/copy"] = saved_again(files[name], rng)
    return files


def report_groups(client: Client, count: int, seed: int) -> None:
    files = families(count, seed)
    with scratch(client) as collection:
        client.add(collection, files.items())
        groups = [group.ids for group in client.duplicates(collection)]
    sizes = Counter(tuple(name.split("/")[:2]) for name in files)
    wrong = [ids for ids in groups if len({name.removesuffix("/copy") for name in ids}) > 1]
    grouped = {name for ids in groups for name in ids if name.removesuffix("/copy") in ids}
    copies = [name for name in files if name.endswith("/copy")]
    print("| Difference | Pairs that differ | Wrong groups | Copies grouped |\n|---|---|---|---|")
    for kind in [*KINDS, ""]:
        own = [name for name in copies if name.startswith(kind)]
        pairs = sum(math.comb(n, 2) for key, n in sizes.items() if key[0].startswith(kind))
        mistakes = sum(ids[0].startswith(kind) for ids in wrong)
        found = f"{len(grouped.intersection(own))} of {len(own)}"
        print(f"| {kind or '**All**'} | {pairs - len(own):,} | {mistakes} | {found} |")
    print("Wrong groups:", wrong, "\nMissed copies:", sorted(set(copies) - grouped))


def report_crowd(client: Client, seed: int) -> None:
    photo, rng, files = scene(seed), np.random.default_rng(seed), {}
    for number in range(_CROWD):
        tagged = photo.copy()
        ImageDraw.Draw(tagged).text(
            (300, 200), f"{number:03}", "white", font_size=16, stroke_width=1, stroke_fill="black"
        )
        files[f"{number}"] = encode(tagged, quality=90)
    for number in rng.choice(_CROWD, _COPIES_IN_CROWD, replace=False):
        files[f"{number}/copy"] = saved_again(files[f"{number}"], rng)
    with scratch(client) as collection:
        began = time.monotonic()
        client.add(collection, files.items())
        indexed = time.monotonic()
        groups = [group.ids for group in client.duplicates(collection)]
        indexing, scanning = indexed - began, time.monotonic() - indexed
    right = sum(sorted(ids) == [min(ids), f"{min(ids)}/copy"] for ids in groups)
    print(f"A crowd of {_CROWD}: indexed in {indexing:.1f} s, and scanned in {scanning:.1f} s.")
    print(f"That is {scanning / indexing:.2f} times the indexing; the target is under 2.")
    print(f"{right} of {_COPIES_IN_CROWD} copies grouped, and {len(groups) - right} wrong groups.")


def report_marks(count: int, seed: int) -> None:
    """`count` pairs at the smallest scale, which is the hardest, and a fifth as many at others."""
    counts = dict.fromkeys(SCALES, count // 5) | {min(SCALES): count}
    heads = (f"At {scale}, of {pairs}" for scale, pairs in counts.items())
    print("| Wrong duplicates |", " | ".join(heads), "|\n" + "|---" * (1 + len(counts)) + "|")
    for number, mark in enumerate(MARKS):
        seeds = itertools.count(100_000 * seed + 10_000 * number)
        wrong = (
            sum(are_duplicates(*marked_pair(mark, next(seeds), scale)) for _ in range(pairs))
            for scale, pairs in counts.items()
        )
        print(f"| {mark} |", " | ".join(map(str, wrong)), "|", flush=True)


def report_copies(count: int, seed: int, folders: list[Path]) -> None:
    """Of drawn pictures and of photos. Those are drawn too, unless there are folders of JPEGs."""
    rng, draws = np.random.default_rng(seed), list(MARKS.values())
    drawn = [saved(draws[n % len(draws)](100_000 * seed + n)[:1], rng) for n in range(count)]
    photos = some_photos(count, seed, folders, rng)
    print(f"\n| Called duplicates | Of {count} drawn | Of {len(photos)} photos |\n|---|---|---|")
    for name, copy in _COPIES.items():
        found = (sum(are_duplicates(f, copy(f, rng)) for f in files) for files in (drawn, photos))
        print(f"| {name} |", " | ".join(map(str, found)), "|", flush=True)
    found = (
        sum(are_duplicates(saved_again(f, rng, [1]), saved_again(f, rng)) for f in files)
        for files in (drawn, photos)
    )
    print("| Two copies, without their source |", " | ".join(map(str, found)), "|")
    masters = [Image.open(io.BytesIO(photo)).convert("RGB") for photo in photos]
    found = sum(are_duplicates(*near_misses.two_exports(master, rng)) for master in masters)
    print(f"| Two exports of one master | | {found} |")
    for name, edit in (("saturation", saturated), ("hue", hue_moved), ("a spot", spot_blurred)):
        images = (Image.open(io.BytesIO(photo)).convert("RGB") for photo in photos)
        copies = (saved_again(encode(edit(image, rng), "BMP"), rng) for image in images)
        print(f"| Not copies: {name} | | {sum(map(are_duplicates, photos, copies))} |", flush=True)


def some_photos(
    count: int, seed: int, folders: list[Path], rng: np.random.Generator
) -> list[bytes]:
    paths = sorted(path for folder in folders for path in folder.rglob("*.jpg"))
    return [paths[n].read_bytes() for n in rng.permutation(len(paths))[:count]] or [
        encode(near_misses.figure(100_000 * seed + n, 0)[0], quality=90) for n in range(count)
    ]


def report_spares(count: int, seed: int, folders: list[Path]) -> None:
    """Each photo is a source. Every other one has camera data, which its copies lack."""
    rng, sources = np.random.default_rng(seed), []
    for number, photo in enumerate(some_photos(count, seed, folders, rng)):
        image = Image.open(io.BytesIO(photo)).convert("RGB")
        exif, quality = Image.Exif(), int(rng.choice([60, 75, 85, 92]))
        exif.update({Base.Make: "Acme", Base.Model: "One"} if number % 2 else {})
        # Off the blocks of the JPEG that it came from, as if straight from a sensor.
        sources.append(encode(image.crop((3, 3, *image.size)), quality=quality, exif=exif))
    copies = {name: partial(_finely, edit) for name, edit in near_misses.LOOKS_BETTER.items()}
    copies["Plain smaller copies"] = near_misses.smaller
    copies |= {f"Smaller: {name[0].lower()}{name[1:]}": _COPIES[name] for name in list(_COPIES)[1:]}
    outcomes = "copy certain", "copy in doubt", "source in doubt", "source certain", "no duplicates"
    print("\n| The spare |", " | ".join(outcomes), "|\n" + "|---" * 6 + "|")
    for name, copy in copies.items():
        found = Counter[str]()
        for source in sources * (4 if copy is near_misses.smaller else 1):
            files = source, copy(source, rng)
            spare, doubt = spare_of(*(files[n] for n in rng.permutation(2)))
            which = "source" if spare is source else "copy"
            found[f"{which} {'in doubt' if doubt else 'certain'}" if spare else outcomes[-1]] += 1
        print(f"| {name} |", " | ".join(str(found[each]) for each in outcomes), "|", flush=True)


def _finely(edit: Callable[..., Image.Image], data: bytes, rng: np.random.Generator) -> bytes:
    return near_misses.saved_finely(edit(Image.open(io.BytesIO(data))), rng)


def spare_of(one: bytes, other: bytes) -> tuple[bytes | None, str | None]:
    """The file that a scan makes the spare, if they are duplicates, and its doubt."""
    with open_media(io.BytesIO(one)) as ours, open_media(io.BytesIO(other)) as theirs:
        originals = {one: Original(ours), other: Original(theirs)}
        traits = {data: each.traits(io.BytesIO(data)) for data, each in originals.items()}
        spare, kept = sorted(traits, key=traits.__getitem__)
        for may_swap in (True, False):
            if not (found := confirm(originals[kept], originals[spare])):
                return None, None
            judgement = judge(found, traits[kept].extras, traits[spare].extras)
            if not (may_swap and judgement.prefers_spare):
                break
            kept, spare = spare, kept
        return spare, judgement.doubt


def saturated(image: Image.Image, _: np.random.Generator) -> Image.Image:
    return ImageEnhance.Color(image).enhance(1.2)


def hue_moved(image: Image.Image, _: np.random.Generator) -> Image.Image:
    """By 10 degrees."""
    hues, *rest = image.convert("HSV").split()
    return Image.merge("HSV", [hues.point(lambda hue: (hue + 7) % 256), *rest]).convert("RGB")


def spot_blurred(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """A square of 30 pixels, anywhere, even where there is no detail to lose."""
    left, top = (int(rng.integers(length - 30)) for length in image.size)
    box, edited = (left, top, left + 30, top + 30), image.copy()
    edited.paste(image.filter(ImageFilter.GaussianBlur(3)).crop(box), box)
    return edited


def are_duplicates(one: bytes, other: bytes) -> bool:
    with open_media(io.BytesIO(one)) as ours, open_media(io.BytesIO(other)) as theirs:
        return confirm(Original(ours), Original(theirs)) is not None


@contextmanager
def scratch(client: Client) -> Iterator[str]:
    collection = f"duplicates-{uuid.uuid4().hex[:8]}"
    client.configure(collection, embedding_model=None)
    try:
        yield collection
    finally:
        client.delete_collection(collection)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", default=["groups", "crowd", "pairs", "spares"], metavar="PART"
    )
    parser.add_argument("--families", type=int, default=4, help="of each kind")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--marks", type=int, default=80, help="pairs of each kind")
    parser.add_argument("--copies", type=int, default=36, help="of each kind")
    parser.add_argument("--sources", type=int, default=50, help="photos, for `spares`")
    parser.add_argument("--photos", type=Path, nargs="+", default=[], metavar="FOLDER")
    options = parser.parse_args()
    if "groups" in options.parts:
        with Client() as client:
            report_groups(client, options.families, options.seed)
    if "crowd" in options.parts:
        with Client() as client:
            report_crowd(client, options.seed)
    if "pairs" in options.parts:
        report_marks(options.marks, options.seed)
        report_copies(options.copies, options.seed, options.photos)
    if "spares" in options.parts:
        report_spares(options.sources, options.seed, options.photos)


if __name__ == "__main__":
    main()
