"""`add --in-place`."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import typer

from lookalike.api.errors import LookalikeError
from lookalike.client import Client
from lookalike.schemas import Job
from lookalike.service.settings import Settings
from lookalike.sources.folders import as_id
from lookalike.sources.in_place import judged, walk_in_place
from lookalike_cli.changes import TITLES, confirmed_plan, show_dry_run, show_some, wait_for_sync
from lookalike_cli.output import note, say
from lookalike_cli.progress import follow, report


@dataclass(frozen=True)
class InPlaceAdding:
    client: Client
    collection: str
    name: str | None
    options: Mapping[str, bool]

    def run(
        self, paths: list[str], add_rows: Callable[[], Job] | None, *, no_wait: bool, yes: bool
    ) -> None:
        client, prune, jobs = self.client, self.options["prune"], []
        for path in paths:
            asks = prune and not yes
            plan = (
                confirmed_plan(client, partial(self._start, path, dry_run=True)) if asks else None
            )
            before = self._locations()
            job = self._start(path, plan=plan)
            for name, location in self._locations().items():
                if before.get(name, location) != location:
                    note(f"This is the folder {name}, which was at {before[name]}. Its ids stay.")
            if no_wait:
                say(job.id)
            else:
                jobs.append(wait_for_sync(client, job, pruned=prune))
        if add_rows:
            jobs.append(follow(client, add_rows()))
            report(client, jobs[-1])
        raise typer.Exit(0 if all(job.status == "succeeded" for job in jobs) else 1)

    def dry_run(self, paths: list[str]) -> None:
        for path in paths:
            try:
                show_dry_run(self.client, self._start(path, dry_run=True))
            except LookalikeError as error:
                # A dry run is a job, and a job needs a collection, which this must not create.
                if error.code != "collection_not_found" or not Path(path).is_dir():
                    raise
                self._dry_run_locally(os.path.abspath(path))  # noqa: PTH100

    def _locations(self) -> dict[str, str]:
        return {each.name: each.location for each in self.client.folders_in_place(self.collection)}

    def _start(self, path: str, *, dry_run: bool = False, plan: Job | None = None) -> Job:
        return self.client.add_in_place(
            self.collection,
            path,
            name=self.name,
            dry_run=dry_run,
            plan=plan,
            wait=False,
            **self.options,
        )

    def _dry_run_locally(self, path: str) -> None:
        note(f"{self.collection} does not exist yet, so every file is new.")
        prefix, limit = f"{self.name or as_id(Path(path).name)}/", Settings().max_file_bytes
        files = [judged(file, limit) for file in walk_in_place().files(path, prefix)]
        new = [file.id for file in files if not (file.skipped or file.error)]
        failed = [f"{file.id}: {file.error}" for file in files if file.error]
        show_some(TITLES["new"], len(new), new)
        show_some(TITLES["failed"], len(failed), failed)
        say(f"Skipped, as they are not pictures: {len(files) - len(new) - len(failed):,}")
        say("This was a dry run: nothing has changed.")
