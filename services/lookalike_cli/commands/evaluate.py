"""`evaluate`."""

import random
import secrets
import time
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from lookalike.api.errors import LookalikeError
from lookalike.api.names import GroupKind, Mode
from lookalike.client import Client, JobError
from lookalike.schemas import MAX_RESULTS, Collection, Metadata, SearchAnswer
from lookalike_cli.evaluation import Dataset, Outcome, Sample, Scores, load_dataset, score
from lookalike_cli.options import AsJson, Assignments, Groups, parse_settings, refuse
from lookalike_cli.output import note, plural, say, show_json, show_table
from lookalike_cli.progress import Bars, JobProgress

_BAD_PICTURE = ("empty_file", "not_an_image", "not_a_picture", "damaged_image", "too_large")


@dataclass(frozen=True)
class ModeScores:
    overall: Scores
    groups: dict[str, Scores]


@dataclass(frozen=True)
class Report:
    k: int
    depth: int
    labels: bool
    collection: Collection
    ingest_seconds: float
    modes: dict[Mode, ModeScores]


def evaluate(
    folder: Annotated[Path, typer.Argument(help="Holds index/<group>/ and queries/<group>/.")],
    modes: Annotated[
        list[Mode] | None, typer.Option("--mode", help="Repeatable. Default: auto.")
    ] = None,
    k: Annotated[
        int | None,
        typer.Option(
            "-k",
            "--k",
            min=1,
            max=MAX_RESULTS,
            help="Results a query. Default: a group's size, up to 20.",
        ),
    ] = None,
    depth: Annotated[
        int,
        typer.Option(
            min=1, max=MAX_RESULTS, help="Results for mAP. Above k, it takes a second search."
        ),
    ] = MAX_RESULTS,
    labels: Annotated[
        bool, typer.Option("--labels", help="Give the service the index's groups as labels.")
    ] = False,
    groups: Groups = None,
    distractors: Annotated[
        list[Path] | None, typer.Option(help="More pictures to index, all wrong. Repeatable.")
    ] = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Measure search on pictures of known groups, in a scratch collection that is then removed.

    A result is right when it is of the query's group. Ids and upload order hide the groups.
    """
    if groups == "labels" and not labels:
        raise refuse("--groups labels needs --labels.")
    settings = parse_settings(assignments)
    dataset = load_dataset(folder, distractors or (), random.Random(0))
    k = k or dataset.natural_k
    depth = max(k, min(depth, len(dataset.index)))

    client = Client(patience=60)
    if client.me().role != "admin":
        raise refuse("`evaluate` needs an admin key, to remove its collection afterwards.")
    name = f"evaluate-{secrets.token_hex(4)}"
    client.configure(name, **settings)
    try:
        started = time.monotonic()
        collection = _load(client, name, dataset, labels)
        seconds = time.monotonic() - started
        trial = Evaluation(client, name, dataset, k, depth, groups)
        asked: list[Mode] = modes or ["auto"]
        scores = {mode: trial.run(mode) for mode in dict.fromkeys(asked)}
        report = Report(k, depth, labels, collection, seconds, scores)
        (show_json if as_json else _show)(report)
    finally:
        _clean_up(client, name)


def _load(client: Client, name: str, dataset: Dataset, labels: bool) -> Collection:
    pictures = ((image_id, sample.read()) for image_id, sample in dataset.index.items())
    manifest: dict[str, Metadata] = {
        image_id: {"label": sample.group}
        for image_id, sample in dataset.index.items()
        if labels and sample.group
    }
    with JobProgress(client, len(dataset.index)) as progress:
        try:
            client.add(name, pictures, manifest=manifest, on_progress=progress)
        except JobError as error:
            if error.job.status != "partial":
                raise
            for item in client.job_items(error.job, "failed"):
                where = dataset.index[item.id].entry.where if item.id in dataset.index else item.id
                note(f"Not indexed, and so never found: {where} ({item.error and item.error.code})")
        return client.wait_until_idle(name)


@dataclass(frozen=True)
class Evaluation:
    client: Client
    collection: str
    dataset: Dataset
    k: int
    depth: int
    groups: GroupKind | None

    def run(self, mode: Mode) -> ModeScores:
        by_group: dict[str, list[Outcome]] = defaultdict(list)
        sizes, queries = self.dataset.group_sizes, self.dataset.queries
        with Bars() as bars:
            for done, query in enumerate(queries):
                bars.show(f"Searching ({mode})", done, len(queries), f"{done:,}/{len(queries):,}")
                try:
                    outcome = self._ask(mode, query, min(sizes[query.group or ""], self.depth))
                    by_group[outcome.group].append(outcome)
                except LookalikeError as error:
                    if error.code not in _BAD_PICTURE:
                        raise
                    note(f"Left out: the query {query.entry.where} ({error.code})")
        if not by_group:
            raise LookalikeError("invalid_dataset", "None of the queries is a readable picture.")
        overall = score([outcome for each in by_group.values() for outcome in each], self.k)
        return ModeScores(overall, {name: score(each, self.k) for name, each in by_group.items()})

    def _ask(self, mode: Mode, query: Sample, findable: int) -> Outcome:
        def rights(answer: SearchAnswer) -> list[bool]:
            return [self.dataset.index[result.id].group == query.group for result in answer.results]

        groups = self.groups if mode in ("object", "objects") else None
        search = partial(
            self.client.search, self.collection, query.read(), mode=mode, groups=groups
        )
        started = time.perf_counter()
        first = rights(search(limit=self.k))
        milliseconds = 1000 * (time.perf_counter() - started)
        # A longer list takes longer and may start differently, so it serves mAP alone.
        ranking = rights(search(limit=self.depth)) if self.depth > self.k else first
        return Outcome(query.group or "", first, ranking, findable, milliseconds)


def _clean_up(client: Client, name: str) -> None:
    try:
        client.wait(client.delete_collection(name, wait=False), timeout=120)
    except LookalikeError as error:
        note(f"The scratch collection {name} may remain: {error}")


def _show(report: Report) -> None:
    k = report.k
    measures = (f"P@{k}", f"Right of {k}", "First right", "mAP", "Median ms", "p95 ms")
    for mode, scores in report.modes.items():
        rows = [(group, *_cells(each)) for group, each in scores.groups.items()]
        show_table((f"Group ({mode})", "Queries", *measures), rows)
        say()
    rows = [(mode, *_cells(scores.overall)) for mode, scores in report.modes.items()]
    show_table(("Overall", "Queries", *measures), rows)
    say(
        f"{plural(report.collection.images, 'picture')} indexed in {report.ingest_seconds:.0f} s, "
        f"{'with' if report.labels else 'without'} labels. mAP is over {report.depth:,} results."
    )


def _cells(scores: Scores) -> tuple[str, ...]:
    shares = (scores.precision, scores.right, scores.first_right, scores.mean_average_precision)
    times = (f"{scores.median_ms:.0f}", f"{scores.p95_ms:.0f}")
    return str(scores.queries), *(f"{share:.3f}" for share in shares), *times
