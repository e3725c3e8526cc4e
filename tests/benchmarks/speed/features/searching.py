"""Queries, comparisons and scans."""

from functools import partial

from PIL import Image

from lookalike_cli.output import plural
from tests.benchmarks.speed.features import floors
from tests.benchmarks.speed.features.bench import NAME, Case, among
from tests.benchmarks.speed.features.samples import KINDS

_QUERIES = 10


def query(kind, bench, times):
    """With a file that the collection holds, so that there is a match to verify."""
    (path,) = bench.fill(times).glob(f"{kind}-0.*")
    yield Case(
        f"Query: {KINDS[kind].title}",
        among(times),
        floors.sift([path], whole=False),
        lambda: bench.client.search(NAME, path),
        ["search", NAME, path],
        runs=10 if kind == "224" else 2,
    )


def many(bench, times):
    bench.fill(times)
    paths = bench.samples.write("224", _QUERIES * times)
    yield Case(
        "Many queries: 224 px JPEG",
        f"{len(paths)} {among(times)}",
        floors.sift(paths),
        lambda: list(bench.client.search_many(NAME, paths)),
        ["search", NAME, paths[0].parent, "--csv"],
    )


def compare(bench, times):
    """Two photos of one object; or a large photo, and one that shows most of it."""
    paths, size = bench.samples.find("ukbench/index/*/*.jpg")[:2], "640 x 480"
    if times > 1:
        (large,), size = bench.samples.write("12mp", 1), "12 megapixels"
        paths = [large, large.with_name("cropped.jpg")]
        Image.open(large).crop((200, 150, 4000, 3000)).save(paths[1], quality=90)
    run = partial(bench.client.compare, *paths)
    yield Case("Compare", size, floors.match(paths), run, ["compare", *paths], runs=2)


def scan(kind, bench, times):
    paths = sorted(bench.fill(times).iterdir())
    yield Case(
        f"Scan for {kind}",
        plural(len(paths), "file"),
        floors.sift(paths) if kind == "copies" else floors.likeness(paths),
        lambda: list(bench.client.duplicates(NAME, kind=kind)),
        ["duplicates", NAME, *["--copies"] * (kind == "copies")],
    )


FEATURES = {
    **{f"query-{kind}": partial(query, kind) for kind in KINDS},
    "many": many,
    "compare": compare,
    "duplicates": partial(scan, "duplicates"),
    "copies": partial(scan, "copies"),
}
