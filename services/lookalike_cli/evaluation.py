"""A labelled set of pictures, and the measures of a search on it."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median, median_low

from lookalike.api.errors import LookalikeError
from lookalike.client.files import FoundFile, Walk, check_paths

LARGEST_DEFAULT_K = 20


@dataclass(frozen=True)
class Sample:
    entry: FoundFile
    group: str | None
    """None for a distractor, which is right for no query."""

    def read(self) -> bytes:
        assert self.entry.open
        with self.entry.open() as file:
            return file.read()


@dataclass(frozen=True)
class Dataset:
    index: dict[str, Sample]
    """By id, in order of upload. Neither tells the service anything about the groups."""
    queries: list[Sample]

    @property
    def group_sizes(self) -> Counter[str]:
        return Counter(sample.group for sample in self.index.values() if sample.group)

    @property
    def natural_k(self) -> int:
        """As many results as a typical query has right answers, but at most a page of them."""
        sizes = self.group_sizes
        return min(LARGEST_DEFAULT_K, median_low(sizes[q.group or ""] for q in self.queries))


def load_dataset(folder: Path, distractors: Sequence[Path], rng: random.Random) -> Dataset:
    """Read `index/<group>/` and `queries/<group>/`."""
    index, queries = _grouped(folder / "index"), _grouped(folder / "queries")
    if lost := {query.group for query in queries} - {sample.group for sample in index}:
        raise LookalikeError(
            "invalid_dataset",
            f"Queries of the group {min(map(str, lost))!r} can have no right answer: "
            f"{folder / 'index'} has no pictures of that group.",
        )
    check_paths(distractors)
    index += [Sample(entry, None) for entry in _pictures(distractors)]
    rng.shuffle(index)
    return Dataset({f"{number:07d}": sample for number, sample in enumerate(index)}, queries)


def _grouped(folder: Path) -> list[Sample]:
    groups = sorted(path for path in folder.iterdir() if path.is_dir()) if folder.is_dir() else []
    samples = [Sample(entry, entry.id.partition("/")[0]) for entry in _pictures(groups)]
    if not samples:
        raise LookalikeError(
            "invalid_dataset",
            f"There are no pictures in {folder / '<group>'}. "
            "A set has the folders index/<group>/ and queries/<group>/.",
        )
    return samples


def _pictures(paths: Sequence[Path]) -> list[FoundFile]:
    entries = list(Walk(paths, unpack=False))
    for entry in entries:
        if entry.error:
            raise LookalikeError(entry.error.code, f"{entry.where}: {entry.error}")
    return [entry for entry in entries if entry.open]


@dataclass(frozen=True)
class Outcome:
    """One query's results, each as whether it is of the query's group."""

    group: str
    first: Sequence[bool]
    """From the search for k results."""
    ranking: Sequence[bool]
    """From the search for as many results as mAP looks at."""
    findable: int
    """How many right results that longer list could have held."""
    milliseconds: float


@dataclass(frozen=True)
class Scores:
    queries: int
    precision: float
    right: float
    """Right results among the first k."""
    first_right: float
    mean_average_precision: float
    median_ms: float
    p95_ms: float


def average_precision(ranking: Sequence[bool], findable: int) -> float:
    """The mean of the precision at each right result, where one that is missing counts as 0."""
    ranks = [rank for rank, right in enumerate(ranking, 1) if right]
    return sum(found / rank for found, rank in enumerate(ranks, 1)) / findable


def score(outcomes: Sequence[Outcome], k: int) -> Scores:
    """Means over queries. A list shorter than k gets no credit for its empty places."""
    right = fmean(sum(outcome.first[:k]) for outcome in outcomes)
    times = sorted(outcome.milliseconds for outcome in outcomes)
    return Scores(
        queries=len(outcomes),
        precision=right / k,
        right=right,
        first_right=fmean(any(outcome.first[:1]) for outcome in outcomes),
        mean_average_precision=fmean(average_precision(o.ranking, o.findable) for o in outcomes),
        median_ms=median(times),
        p95_ms=times[int(0.95 * len(times))],
    )
