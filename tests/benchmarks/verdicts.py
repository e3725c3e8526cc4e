"""How well verdicts tell copies from other photographs, sheets from templates, and find details.

    python -m tests.benchmarks.verdicts DATA_DIR

DATA_DIR holds the sets `wang`, `ukbench`, `buildings`, `covers`, `receipts` and `captions`. Apart
from the receipts, the pictures taken from them are not those that the thresholds were set on. All
go through the gateway of a running stack, into one scratch collection.
"""

import argparse
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

from lookalike import Client
from tests import edits
from tests.benchmarks.duplicates import scratch
from tests.pictures import encode

_COPIES_PER_EDIT, _WALLS, _LARGE, _DETAILS_EACH, _LOGOS = 20, 20, 6, 10, 30


def opened(path: Path) -> Image.Image:
    return Image.open(path).convert("RGB")


def jpeg(image: Image.Image) -> bytes:
    return encode(image, quality=85)


class Cases:
    """Files are named `KIND/THING/NAME`. A result is right if it shows the query's thing."""

    def __init__(self, data: Path, rng: np.random.Generator) -> None:
        self.files: dict[str, bytes] = {}
        self.queries: dict[str, list[tuple[str, bytes]]] = {}
        wang = sorted(data.glob("wang/index/*/*"))
        photos = iter(rng.permutation([path for n, path in enumerate(wang) if n % 16]))
        self._copies(photos, rng)
        self._walls(photos, rng)
        self._large(photos, rng)
        for thing in sorted(data.glob("ukbench/index/*"))[140:200]:
            self.files |= {f"object/{thing.name}/{p.name}": p.read_bytes() for p in thing.iterdir()}
        self._logos(photos, rng)
        for path in sorted(data.glob("buildings/index/*/*"))[1::3]:
            self.files[f"building/oxford/{path.name}"] = path.read_bytes()
        for cover in sorted(data.glob("covers/index/*"))[1::2]:
            self.files[f"cover/{cover.name}/cover"] = min(cover.iterdir()).read_bytes()
            for path in sorted((data / "covers" / "queries" / cover.name).iterdir()):
                self._ask("Phone photos of covers", f"cover/{cover.name}", path.read_bytes())
        for path in sorted(data.glob("receipts/*.jpg")):
            thing = f"receipt/{path.stem}"
            self.files[f"{thing}/scan"] = path.read_bytes()
            for title, by_hand in (("Rescans", False), ("Photos of receipts", True)):
                self._ask(title, thing, jpeg(edits.rescan(opened(path), rng, by_hand=by_hand)))

    def _ask(self, title: str, thing: str, picture: bytes) -> None:
        self.queries.setdefault(title, []).append((thing, picture))

    def _copies(self, photos: Iterable[Path], rng: np.random.Generator) -> None:
        """One original in seven is misty, and so poor in keypoints."""
        names = islice(cycle(edits.EDITS), _COPIES_PER_EDIT * len(edits.EDITS))
        for number, (name, path) in enumerate(zip(names, photos, strict=False)):
            image = opened(path)
            if number % 7 == 0:
                image = ImageEnhance.Contrast(image.filter(ImageFilter.GaussianBlur(2))).enhance(
                    0.3
                )
            self.files[f"copy/{number}/original"] = jpeg(image)
            self.files[f"copy/{number}/{name}"] = jpeg(edits.EDITS[name](image, rng))

    def _walls(self, photos: Iterable[Path], rng: np.random.Generator) -> None:
        for number in range(_WALLS):
            wall, *subjects = map(opened, islice(photos, 3))
            for which, subject in enumerate(subjects):
                self.files[f"wall/{number}-{which}/shot"] = jpeg(edits.portrait(wall, subject, rng))

    def _logos(self, photos: Iterable[Path], rng: np.random.Generator) -> None:
        for number, path in enumerate(islice(photos, _LOGOS)):
            logo, photo = edits.logo(rng), opened(path).resize((800, 560))
            side = int(rng.integers(150, 280))
            photo.paste(
                edits.shrink(logo, side), rng.integers(np.array(photo.size) - side).tolist()
            )
            self.files[f"logo/{number}/photo"] = jpeg(photo)
            self._ask("Plain logos", f"logo/{number}", encode(logo, "PNG"))

    def _large(self, photos: Iterable[Path], rng: np.random.Generator) -> None:
        for number in range(_LARGE):
            large = edits.mosaic(list(map(opened, islice(photos, 30))))
            self.files[f"large/{number}/whole"] = jpeg(large)
            for _ in range(_DETAILS_EACH):
                self._ask("Details of 10 MP", f"large/{number}", jpeg(edits.detail(large, rng)))


def unrelated_queries(data: Path) -> Iterator[tuple[str, bytes]]:
    """The photos of `captions`, and then nine crops of each, of two thirds of its side."""
    paths = sorted(data.glob("captions/index/*.jpg"))
    yield from ((path.name, path.read_bytes()) for path in paths)
    for left, top, path in product(range(3), range(3), paths):
        photo = opened(path)
        box = np.array([left, top, left + 4, top + 4]) * (photo.size * 2) // 6
        yield f"{path.name} {left},{top}", jpeg(photo.crop(box.tolist()))


def thing_of(image_id: str) -> str:
    return image_id.rpartition("/")[0]


def report(title: str, good: int, whole: int) -> None:
    print(f"| {title} | {good:,} of {whole:,} ({good / whole:.1%}) |", flush=True)


def report_scan(client: Client, collection: str, ids: list[str]) -> None:
    groups = [group.ids for group in client.duplicates(collection, kind="copies")]
    together = {i for group in groups for i in group if f"{thing_of(i)}/original" in group}
    copies = [i for i in ids if i.startswith("copy/") and not i.endswith("/original")]
    report("Edited copies that the scan lists", len(together.intersection(copies)), len(copies))
    listed = set().union(*groups)
    for kind in ("object", "building"):
        others = {i for i in ids if i.startswith(f"{kind}/")}
        report(f"Photographs of one {kind} that it leaves out", len(others - listed), len(others))
    mixed = [group for group in groups if len(set(map(thing_of, group))) > 1]
    missed = Counter(i.rpartition("/")[2] for i in copies if i not in together)
    print("Missed:", dict(missed), "\nGroups of different things:", mixed, flush=True)


def report_searches(
    client: Client, collection: str, cases: Cases, unrelated: dict[str, bytes]
) -> None:
    def matched(picture: bytes | Path | None = None, stored: str | None = None) -> list[str]:
        # Verification must not be cut short on a busy machine.
        answer = client.search(collection, picture, id=stored, mode="match", timeout_ms=50_000)
        return [thing_of(result.id) for result in answer.results]

    for kind, title in (("receipt", "Receipts"), ("wall", "Subjects before a shared wall")):
        ids = [i for i in cases.files if i.startswith(f"{kind}/")]
        report(f"{title} with no false match", sum(not matched(stored=i) for i in ids), len(ids))
    for title, queries in cases.queries.items():
        found = sum(matched(picture)[:1] == [thing] for thing, picture in queries)
        report(f"{title} that find their picture first", found, len(queries))
    with ThreadPoolExecutor(3) as pool:
        found = zip(unrelated, pool.map(matched, unrelated.values()), strict=True)
        wrong = {name: things for name, things in found if things}
    report("Unrelated queries with no match", len(unrelated) - len(wrong), len(unrelated))
    print("Matched:", wrong)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA_DIR")
    parser.add_argument("--unrelated", type=int, default=10_000, help="how many such queries")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in ("wang", "ukbench", "buildings", "covers", "receipts", "captions"):
        if not (options.data / name).is_dir():
            parser.error(f"{options.data / name} is not a folder")
    cases = Cases(options.data, np.random.default_rng(options.seed))
    unrelated = dict(islice(unrelated_queries(options.data), options.unrelated))
    with Client() as client, scratch(client) as collection:
        client.add(collection, cases.files.items())
        client.wait_until_idle(collection)
        print(f"| Among {len(cases.files):,} pictures | |\n|---|---|")
        report_scan(client, collection, list(cases.files))
        report_searches(client, collection, cases, unrelated)


if __name__ == "__main__":
    main()
