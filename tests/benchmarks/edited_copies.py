"""How often an edited copy finds its original, and how often an unrelated picture finds anything.

    python -m tests.benchmarks.edited_copies DATA_DIR

DATA_DIR holds the sets `wang`, `covers` and `ukbench`. The pictures go through the gateway of a
running stack, into a scratch collection that is deleted afterwards.
"""

import argparse
import io
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageStat

from lookalike import Client
from tests.edits import EDITS, page
from tests.pictures import encode


@dataclass(frozen=True)
class Original:
    id: str
    kind: str
    data: bytes


def choose_originals(data: Path, rng: np.random.Generator) -> list[Original]:
    """Everything to index. Those of the kind `other` are not edited, and only distract."""
    photos = sorted((data / "wang").glob("*/*/*.jpg"), key=_texture)
    smooth, others = photos[:10], [photos[10 + i] for i in rng.permutation(len(photos) - 10)]
    originals = [
        Original(f"{kind}/{path.name}", kind, path.read_bytes())
        for kind, paths in (("low texture", smooth), ("photo", others[:30]), ("other", others[35:]))
        for path in paths
    ]
    for path in others[30:35]:
        misty = ImageEnhance.Contrast(Image.open(path).filter(ImageFilter.GaussianBlur(2)))
        originals.append(Original(f"misty/{path.name}", "low texture", _jpeg(misty.enhance(0.3))))
    folders = sorted((data / "covers" / "queries").iterdir())
    for number in rng.choice(len(folders), 10, replace=False):
        large = Image.open(min(folders[number].iterdir())).resize((4000, 3000))
        originals.append(Original(f"large/{number}.jpg", "large", _jpeg(large)))
    return originals + [Original(f"page/{n}.jpg", "text page", _jpeg(page(n))) for n in range(5)]


def edited_copies(
    originals: list[Original], rng: np.random.Generator
) -> Iterator[tuple[Original, str, bytes]]:
    for original in originals:
        if original.kind != "other":
            image = Image.open(io.BytesIO(original.data)).convert("RGB")
            for name, edit in EDITS.items():
                yield original, name, _jpeg(edit(image, rng))


def report_copies(
    client: Client, collection: str, originals: list[Original], rng: np.random.Generator
) -> None:
    """A copy counts when its original comes first in `auto`, verified."""
    tallies: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for original, edit, data in edited_copies(originals, rng):
        first = client.search(collection, data).results[0]
        verdict = first.verdict if first.id == original.id else "similar"
        for table, row in (("Edit", edit), ("Original", original.kind), ("All", "all")):
            tallies[table][row][verdict] += 1
    for table, rows in tallies.items():
        print(f"| {table} | Copies | First and verified | As `duplicate` |\n|---|---|---|---|")
        for row, tally in rows.items():
            found = tally.total() - tally["similar"]
            share = f"{found} ({found / tally.total():.1%})"
            print(f"| {row} | {tally.total()} | {share} | {tally['duplicate']} |")
        print()


def report_unrelated(client: Client, collection: str, paths: list[Path]) -> None:
    matched = [path for path in paths if client.search(collection, path, mode="match").results]
    print(f"Unrelated queries with any match: {len(matched)} of {len(paths)}", *matched, sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA_DIR")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in ("wang", "covers", "ukbench"):
        if not (options.data / name).is_dir():
            parser.error(f"{options.data / name} is not a folder")
    rng = np.random.default_rng(options.seed)
    originals = choose_originals(options.data, rng)
    collection = f"edited-copies-{uuid.uuid4().hex[:8]}"
    with Client() as client:
        client.configure(collection)
        try:
            client.add(collection, [(original.id, original.data) for original in originals])
            client.wait_until_idle(collection)
            report_copies(client, collection, originals, rng)
            report_unrelated(client, collection, sorted(options.data.glob("ukbench/index/*/*")))
        finally:
            client.delete_collection(collection)


def _texture(path: Path) -> float:
    grey = Image.open(path).convert("L")
    return ImageStat.Stat(grey.filter(ImageFilter.FIND_EDGES)).mean[0]


def _jpeg(image: Image.Image) -> bytes:
    return encode(image, quality=90)


if __name__ == "__main__":
    main()
