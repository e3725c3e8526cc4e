"""The experiments of Grycuk et al., with the paper preset and with the defaults.

    python -m tests.benchmarks.paper_a DATA_DIR [--chart docs/images/paper-a.png]

DATA_DIR holds `corel11/index/CLASS/` and `corel11/queries/CLASS/`. Prints Markdown tables.
"""

import argparse
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import cv2
import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from lookalike.api.names import DescriptorName, Preset
from lookalike.compute.arrays import Array
from lookalike.index.rows import Index
from lookalike.index.segments import build_segment
from lookalike.index.shards import Shard
from lookalike.learning.mean_shift import mean_shift, sample_rows
from lookalike.learning.vocabulary import Vocabulary, learn_vocabulary
from lookalike.retrieval.tfidf import encode_counts, rank_tfidf
from lookalike.vision.decoding import decode
from lookalike.vision.descriptors import descriptor_vectors, find_keypoints

RESULTS = 20
SAMPLES = (2500, 5000, 10_000, 20_000)
PRESETS: tuple[Preset, ...] = ("paper", "default")

# The paper's table 1, in per cent. Its estimate of h is 288; the other rows are fixed.
CLASSES = [
    "dinosaurs",
    "drinks",
    "landscapes",
    "castles",
    "meals",
    "cars",
    "cards",
    "doors",
    "dogs",
    "flowers",
    "mountains",
]
REPORTED_ESTIMATE = 288
REPORTED = {
    288: (75, 92, 63, 61, 78, 77, 68, 95, 78, 97, 67),
    100: (7, 0, 0, 2, 1, 0, 1, 0, 1, 0, 0),
    150: (9, 1, 0, 3, 1, 2, 5, 10, 3, 4, 0),
    200: (55, 48, 32, 21, 46, 60, 37, 60, 56, 51, 43),
    250: (78, 90, 71, 59, 79, 80, 66, 93, 83, 95, 68),
    300: (68, 90, 59, 56, 70, 72, 63, 88, 75, 92, 66),
    350: (45, 41, 37, 17, 20, 20, 8, 33, 50, 46, 29),
    400: (37, 40, 35, 11, 18, 14, 5, 30, 47, 32, 24),
}
FIXED = [h for h in REPORTED if h != REPORTED_ESTIMATE]


@dataclass(frozen=True)
class Pictures:
    classes: Array
    vectors: Sequence[Array]


@dataclass(frozen=True)
class Trial:
    """One vocabulary, and how the queries fared with it."""

    vocabulary: Vocabulary
    seconds: float
    precisions: Sequence[float]
    """In the order of CLASSES."""
    first_right: float
    within_h: float
    """The share of query descriptors that lie within h of their word."""

    @property
    def precision(self) -> float:
        return float(np.mean(self.precisions))


@dataclass(frozen=True)
class Experiment:
    """The pictures as one descriptor and preset see them, extracted once for all trials."""

    preset: Preset
    indexed: Pictures
    queries: Pictures

    @classmethod
    def extract(cls, folder: Path, descriptor: DescriptorName, preset: Preset) -> "Experiment":
        def read(part: str) -> Pictures:
            paths = sorted((folder / part).glob("*/*"))
            vectors = []
            for path in paths:
                with path.open("rb") as file:
                    found = find_keypoints(decode(file), descriptor, preset, query=part != "index")
                vectors.append(descriptor_vectors(found.descriptors, descriptor, preset))
            return Pictures(np.array([path.parent.name for path in paths]), vectors)

        return cls(preset, read("index"), read("queries"))

    @property
    def keypoints(self) -> int:
        return sum(map(len, [*self.indexed.vectors, *self.queries.vectors]))

    def run(self, bandwidth: float | None) -> Trial:
        rng = np.random.default_rng(0)
        started = time.process_time()
        vocabulary = learn_vocabulary(
            np.concatenate(self.indexed.vectors),
            preset=self.preset,
            bandwidth=bandwidth,
            expected=len(self.indexed.vectors),
            rng=rng,
        )
        seconds = time.process_time() - started
        # Equal scores keep the order of the index, which must not be that of the classes.
        order = rng.permutation(len(self.indexed.vectors))
        words = (vocabulary.nearest(self.indexed.vectors[i])[:, 0] for i in order)
        index = Index.of(build_segment(dict(enumerate(map(encode_counts, words)))))
        hits, distances = [], []
        for name, vectors in zip(self.queries.classes, self.queries.vectors, strict=True):
            query = vocabulary.nearest(vectors)[:, 0]
            rows = rank_tfidf(Shard.of(index), query, RESULTS).rows
            # A list that is short counts as wrong at its end.
            hits.append(np.pad(self.indexed.classes[order[rows]] == name, (0, RESULTS - len(rows))))
            distances.append(np.linalg.norm(vectors - vocabulary.centres[query], axis=1))
        right = np.array(hits)
        precisions = [right[self.queries.classes == name].mean() for name in CLASSES]
        within_h = np.mean(np.concatenate(distances) <= vocabulary.bandwidth)
        return Trial(vocabulary, seconds, precisions, right[:, 0].mean(), float(within_h))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)


def report_bandwidths(preset: Preset, trials: Mapping[str, Trial]) -> None:
    print_table(
        f"Table 1, {preset} preset: precision at {RESULTS} in per cent",
        ["h", *CLASSES, "mean"],
        (
            [name, *(f"{100 * p:.0f}" for p in trial.precisions), f"{100 * trial.precision:.1f}"]
            for name, trial in trials.items()
        ),
    )
    print_table(
        f"Vocabularies, {preset} preset",
        ["h", "Words", "Query descriptors within h", "First result right", "Core-seconds"],
        (
            [
                name,
                len(t.vocabulary.centres),
                f"{t.within_h:.0%}",
                f"{t.first_right:.0%}",
                round(t.seconds),
            ]
            for name, t in trials.items()
        ),
    )


def report_reduction(experiment: Experiment) -> None:
    vectors, rng = np.concatenate(experiment.indexed.vectors), np.random.default_rng(0)
    counts = {n: len(mean_shift(sample_rows(vectors, n, rng), REPORTED_ESTIMATE)) for n in SAMPLES}
    print_table(
        f"Keypoints to clusters at h = {REPORTED_ESTIMATE}",
        ["Keypoints", "Clusters", "Share"],
        ([n, clusters, f"{clusters / n:.1%}"] for n, clusters in counts.items()),
    )


def draw_figure_3(trials: Mapping[Preset, Sequence[Trial]], path: Path) -> None:
    """Each preset's trials begin with the estimate, as the paper's rows do."""
    curves = {'Reported in the paper ("correctly found")': [*map(_reported_point, REPORTED)]}
    for preset, runs in trials.items():
        curves[f"Lookalike, {preset} preset"] = [
            (run.vocabulary.bandwidth, 100 * run.precision) for run in runs
        ]
    figure = Figure(figsize=(7.5, 4.4), layout="constrained")
    axes = figure.subplots()
    for label, points in curves.items():
        (line,) = axes.plot(*np.transpose(sorted(points)), marker=".", label=label)
        axes.plot(*points[0], marker="*", markersize=14, color=line.get_color())
    axes.set(xlabel="Bandwidth h (a star marks the estimate)", ylim=(0, 100))
    axes.set(ylabel=f"Precision at {RESULTS}, mean of the classes (%)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper left")
    figure.savefig(path, dpi=110)


def _reported_point(bandwidth: float) -> tuple[float, float]:
    return bandwidth, float(np.mean(REPORTED[bandwidth]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, metavar="DATA_DIR")
    parser.add_argument("--chart", type=Path, help="where to save figure 3")
    options = parser.parse_args()
    folder = options.data / "corel11"
    if not (folder / "index").is_dir():
        parser.error(f"{folder / 'index'} is not a folder")
    cv2.setNumThreads(1)
    threadpool_limits(1)

    curves, compared = {}, []
    for preset in PRESETS:
        for descriptor in get_args(DescriptorName):
            experiment = Experiment.extract(folder, descriptor, preset)
            estimated = experiment.run(None)
            vocabulary = estimated.vocabulary
            sizes = [experiment.keypoints, f"{vocabulary.bandwidth:.0f}", len(vocabulary.centres)]
            compared.append([preset, descriptor, *sizes, f"{100 * estimated.precision:.1f}"])
            if descriptor != "sift":
                continue
            trials = {f"{vocabulary.bandwidth:.0f} (estimated)": estimated}
            trials |= {str(h): experiment.run(h) for h in FIXED}
            curves[preset] = list(trials.values())
            if preset == "paper":
                middle = vocabulary.sweep_bandwidths[(len(vocabulary.sweep_bandwidths) - 1) // 2]
                trials[f"{middle:.0f} (literal median)"] = experiment.run(float(middle))
                report_reduction(experiment)
            report_bandwidths(preset, trials)
    header = ["Preset", "Descriptor", "Keypoints", "Estimated h", "Words", "Precision (%)"]
    print_table("The three descriptors", header, compared)
    if options.chart:
        draw_figure_3(curves, options.chart)


if __name__ == "__main__":
    main()
