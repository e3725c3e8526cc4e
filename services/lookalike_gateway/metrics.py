"""The service's state as Prometheus metrics, read from Redis at each scrape."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from lookalike.api.names import POOLS
from lookalike.storage import ledger
from lookalike.storage.collections import CollectionGoneError, CollectionStore, collection_uids
from lookalike.storage.search.index import IndexStore
from lookalike.storage.servers.store import Store
from lookalike.storage.work.measurements import failed_files, histograms

_HISTOGRAMS = {
    "query": ("lookalike_query_seconds", "Time to answer a search.", "mode"),
    "work": ("lookalike_stage_seconds", "Time for one batch of work.", "stage"),
    "retry": ("lookalike_failed_stage_seconds", "The same, for batches that failed.", "stage"),
}


class Metrics(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        store = self._store
        backlog = {pool: ledger.backlog(store, pool) for pool in POOLS}
        backlog |= {pool: store.broker.queue_length(pool) for pool in ("search", "models")}
        workers = {pool: len(store.broker.workers(pool)) for pool in backlog}
        yield _gauge("lookalike_backlog", "Items of work waiting or in hand.", "pool", backlog)
        yield _gauge("lookalike_workers", "Living workers.", "pool", workers)
        yield CounterMetricFamily("lookalike_failed_files", "Files failed.", failed_files(store))
        yield from self._index()
        found = histograms(store)
        for family, (name, about, label) in _HISTOGRAMS.items():
            metric = HistogramMetricFamily(name, about, labels=[label])
            for value, histogram in found[family].items():
                buckets = [(floatToGoString(bound), count) for bound, count in histogram.buckets]  # type: ignore[no-untyped-call]
                metric.add_metric([value], buckets, histogram.seconds)
            yield metric

    def _index(self) -> Iterator[Metric]:
        snapshots = []
        for uid in collection_uids(self._store).values():
            with suppress(CollectionGoneError):
                snapshots.append(IndexStore(CollectionStore(self._store, uid)).snapshot())
        segments = [info for snapshot in snapshots for info in snapshot.segments.values()]
        images = sum(snapshot.state.images for snapshot in snapshots)
        sizes = {
            "redis": sum(info.postings_bytes for info in segments),
            "object_store": sum(info.columns_bytes for info in segments),
        }
        yield GaugeMetricFamily("lookalike_images", "Searchable pictures.", images)
        yield GaugeMetricFamily("lookalike_index_segments", "Segments.", len(segments))
        yield _gauge("lookalike_index_bytes", "The size of all segments.", "store", sizes)


def _gauge(name: str, about: str, label: str, values: Mapping[Any, int]) -> Metric:
    metric = GaugeMetricFamily(name, about, labels=[label])
    for key, value in values.items():
        metric.add_metric([key], value)
    return metric
