"""Timings and failures, added up in the broker so that any gateway can report for every process."""

import math
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from lookalike.api.errors import LookalikeError
from lookalike.storage.layout import COUNTERS
from lookalike.storage.servers.store import Store

BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, math.inf)


@dataclass(frozen=True)
class Histogram:
    buckets: list[tuple[float, float]]
    """Each upper bound in seconds, with the count up to it."""
    seconds: float


def observe(store: Store, family: str, label: str, seconds: float) -> None:
    bound = next(bound for bound in BUCKETS if seconds <= bound)
    with suppress(LookalikeError):
        store.broker.add_measurements(
            {f"{family} {label} {bound}": 1, f"{family} {label} sum": seconds}
        )


def histograms(store: Store) -> dict[str, dict[str, Histogram]]:
    """By family and label."""
    amounts = store.broker.measurements()
    found: dict[str, dict[str, Histogram]] = defaultdict(dict)
    for family, label, _ in (name.split() for name in amounts if name.endswith(" sum")):
        counts = [amounts.get(f"{family} {label} {bound}", 0) for bound in BUCKETS]
        buckets = [(bound, sum(counts[: i + 1])) for i, bound in enumerate(BUCKETS)]
        found[family][label] = Histogram(buckets, amounts[f"{family} {label} sum"])
    return found


def failed_files(store: Store) -> int:
    return int(store.redis("HGET", COUNTERS, "failed_files") or 0)
