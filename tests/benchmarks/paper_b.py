"""The experiments of Anh et al., with the paper preset and with the defaults.

    python -m tests.benchmarks.paper_b DATA_DIR

DATA_DIR holds `SET/index/CLASS/` and `SET/queries/CLASS/` for corel11 and wang. Table 1 is measured
through the running service (`lookalike up`), in collections that are deleted afterwards. Prints
Markdown tables.
"""

import argparse
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

from lookalike import Client
from lookalike.api.names import GroupKind, Mode, Preset
from lookalike.compute.arrays import Array
from lookalike.learning.vectors import arc_distances, unit
from lookalike.vision.decoding import decode
from lookalike.vision.descriptors import descriptor_vectors, find_keypoints

SETS = ("corel11", "wang")
PRESETS: tuple[Preset, ...] = ("paper", "default")
RESULTS = 20
TRIPLETS = 300
REPORTED_TRIPLETS = 253
MODES: tuple[Mode, ...] = ("object", "objects")


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(title: str, *cells: str) -> None:
    print(f"\n### {title}\n")
    print_row(*cells)
    print_row(*["---"] * len(cells))


def solved_interval(successes: int, trials: int) -> tuple[float, float]:
    """The p that satisfy equation 4, which is Wilson's 95% interval."""
    interval = binomtest(successes, trials).proportion_ci(method="wilson")
    return interval.low, interval.high


def wald_interval(successes: int, trials: int) -> tuple[float, float]:
    """Equation 4 with f in place of p under the root: the interval that the paper prints."""
    share = successes / trials
    margin = 1.96 * np.sqrt(share * (1 - share) / trials)
    return share - margin, share + margin


def draw_triplets(paths: Sequence[Path], rng: np.random.Generator) -> Iterator[list[Path]]:
    """Two pictures of one class, then one of another."""
    classes = np.array([path.parent.name for path in paths])
    for first in rng.integers(len(paths), size=TRIPLETS):
        alike = classes == classes[first]
        second = rng.choice(np.setdiff1d(np.flatnonzero(alike), first))
        yield [paths[first], paths[second], paths[rng.choice(np.flatnonzero(~alike))]]


def mean_sift(path: Path, preset: Preset) -> Array:
    """The direction of equation 1 for a whole picture; zero if it has no keypoints."""
    with path.open("rb") as file:
        keypoints = find_keypoints(decode(file), "sift", preset)
    return unit(descriptor_vectors(keypoints.descriptors, "sift", preset).sum(axis=0))


def count_right_triplets(folder: Path, preset: Preset) -> int:
    """How often T_AC > T_AB."""
    triplets = list(draw_triplets(sorted(folder.glob("index/*/*")), np.random.default_rng(0)))
    means = {path: mean_sift(path, preset) for path in set().union(*triplets)}
    return sum(
        int(arc_distances(means[a] @ means[c]) > arc_distances(means[a] @ means[b]))
        for a, b, c in triplets
    )


def report_triplets(folders: Sequence[Path], presets: Sequence[Preset]) -> None:
    def report(pictures: str, preset: str, right: int) -> None:
        intervals = (interval(right, TRIPLETS) for interval in (solved_interval, wald_interval))
        spans = (f"{low:.3f} to {high:.3f}" for low, high in intervals)
        print_row(pictures, preset, right, f"{right / TRIPLETS:.3f}", *spans)

    columns = ("Pictures", "Preset", f"Right of {TRIPLETS}", "f", "Equation 4", "Wald")
    print_header("The triplet test", *columns)
    report("The paper's own", "as reported", REPORTED_TRIPLETS)
    for folder in folders:
        for preset in presets:
            report(folder.name, preset, count_right_triplets(folder, preset))


def measure_table_1(client: Client, collection: str, folder: Path, preset: Preset) -> list[object]:
    """The service sees numbers as ids, and no labels until the unsupervised columns are done."""
    paths = {str(number): path for number, path in enumerate(sorted(folder.glob("index/*/*")))}
    classes = {number: path.parent.name for number, path in paths.items()}

    def measure(mode: Mode, groups: GroupKind | None = None) -> str:
        return f"{precision(client, collection, folder, classes, mode, groups):.3f}"

    client.configure(collection, preset=preset)
    client.add(collection, ((number, path.read_bytes()) for number, path in paths.items()))
    client.wait_until_idle(collection)
    unlabelled = [*(measure(mode, "discovered") for mode in MODES), measure("similar")]

    client.add(collection, manifest={number: {"label": name} for number, name in classes.items()})
    model = client.wait_until_idle(collection).model
    assert model
    labelled = [*(measure(mode, "labels") for mode in MODES), measure("similar")]
    networks = [f"{model.groups[kind].accuracy:.2f}" for kind in ("labels", "discovered")]
    return [*labelled, *unlabelled, model.groups["discovered"].groups, *networks]


def precision(
    client: Client,
    collection: str,
    folder: Path,
    classes: Mapping[str, str],
    mode: Mode,
    groups: GroupKind | None,
) -> float:
    """Mean precision at 20. A short list counts its missing results as wrong."""
    queries = sorted(folder.glob("queries/*/*"))
    right = 0
    for path in queries:
        found = client.search(
            collection, path.read_bytes(), mode=mode, groups=groups, limit=RESULTS
        )
        right += sum(classes[result.id] == path.parent.name for result in found.results)
    return right / (RESULTS * len(queries))


def report_table_1(client: Client, folders: Sequence[Path], presets: Sequence[Preset]) -> None:
    searches = [
        *("Labels, one object", "Labels, all objects", "Labels, `similar`"),
        *("Discovered, one object", "Discovered, all objects", "No labels, `similar`"),
    ]
    networks = ["Groups discovered", "Held out, labels", "Held out, discovered"]
    print_header(f"Table 1: precision at {RESULTS}", "Pictures", "Preset", *searches, *networks)
    print_row("The paper's own", "as reported", "0.800", "0.785", "", "0.618", "0.594", *[""] * 4)
    for preset in presets:
        for folder in folders:
            collection = f"paper-b-{uuid.uuid4().hex[:12]}"
            try:
                print_row(folder.name, preset, *measure_table_1(client, collection, folder, preset))
            finally:
                client.delete_collection(collection)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, metavar="DATA_DIR")
    parser.add_argument("--sets", nargs="+", default=SETS, help="folders of DATA_DIR")
    parser.add_argument("--presets", nargs="+", default=PRESETS, choices=PRESETS)
    parser.add_argument("--only", choices=("triplets", "table"))
    options = parser.parse_args()
    folders = [options.data / name for name in options.sets]
    for folder in folders:
        if not (folder / "index").is_dir():
            parser.error(f"{folder / 'index'} is not a folder")

    if options.only != "triplets":
        with Client() as client:
            report_table_1(client, folders, options.presets)
    if options.only != "table":
        report_triplets(folders, options.presets)


if __name__ == "__main__":
    main()
