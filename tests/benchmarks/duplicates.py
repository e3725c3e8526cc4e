"""Whether the scan for duplicates is safe, complete and quick, on pictures that it draws itself.

    python -m tests.benchmarks.duplicates [groups] [crowd]

`groups` scans families whose members differ in one small way, with a harmless copy of some members.
`crowd` scans one photo under hundreds of small tags. Both go through the gateway of a running
stack, into scratch collections that are deleted afterwards.
"""

import argparse
import math
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import ImageDraw

from lookalike import Client
from tests.near_misses import KINDS, MEMBERS, invoice, saved, saved_again, screen
from tests.pictures import encode, scene

_CROWD, _COPIES_IN_CROWD = 500, 20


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
    parser.add_argument("parts", nargs="*", default=["groups", "crowd"], metavar="PART")
    parser.add_argument("--families", type=int, default=4, help="of each kind")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with Client() as client:
        if "groups" in options.parts:
            report_groups(client, options.families, options.seed)
        if "crowd" in options.parts:
            report_crowd(client, options.seed)


if __name__ == "__main__":
    main()
