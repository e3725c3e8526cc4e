"""Joining a job's pictures to the sidecars that come as files of their own, in any order.

Until it ends, the job keeps what each sidecar says, and the stems of its pictures' names. Either
side is noted before it looks for the other, so two requests at once cannot miss each other.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from lookalike.schemas import Error, Sidecar
from lookalike.sources.sidecars import (
    chosen_keys,
    own_keys,
    picture_stems,
    sidecar_key,
    sidecar_stems,
    wanted_keys,
)
from lookalike.storage.adding.admission import LONE_SIDECAR, Incoming
from lookalike.storage.layout import job_key
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.jobs import FileOutcome, JobStore


@dataclass(frozen=True)
class JobSidecars:
    job: JobStore

    def keep(self, arrivals: Sequence[Incoming]) -> dict[str, str]:
        """Keep the sidecars among these. Returns the id of each by its keys."""
        files = {a.id: a.sidecars for a in arrivals if a.skipped and a.sidecars}
        kept = {key: path for path, said in files.items() for key in own_keys(path, said)}

        def note(tx: Transaction) -> None:
            for key, path in kept.items():
                tx.set(self._sidecars, key, files[path][0].model_dump_json(exclude_none=True))

        if kept:
            self.job.store.transact(note, grows=True)
        return kept

    def wanting(self, kept: Mapping[str, str]) -> set[str]:
        """The ids of the job's pictures that may want one of the sidecars that were `kept`."""
        if not kept:
            return set()
        stems = set[str]().union(*map(sidecar_stems, map(sidecar_key, kept.values())))
        ranges = (("ZRANGE", self._stems, f"({stem}\0", f"({stem}\1", "BYLEX") for stem in stems)
        members = chain.from_iterable(self.job.store.redis.pipeline(*ranges))
        return {i for i in {each.rpartition("\0")[2] for each in members} if chosen_keys(i, kept)}

    def join(
        self, tx: Transaction, arrivals: Sequence[Incoming], items: Sequence[FileOutcome | None]
    ) -> list[Incoming]:
        """Give the pictures whose sidecars are not known those that the job has so far."""
        ids = {
            arrival.id
            for arrival, item in zip(arrivals, items, strict=True)
            if arrival.sidecars is None and (arrival.sha256 or (item and item.sha256))
        }
        for each in arrivals:
            for stem in picture_stems(each.id) if each.sha256 and each.id in ids else ():
                tx.mark(self._stems, f"{stem}\0{each.id}", listed=True)
        if not (ids and tx.ask("EXISTS", self._sidecars)):
            return list(arrivals)
        keys = [key for each in ids for kind in wanted_keys(each) for key in kind]
        texts = {
            k: text for k, text in zip(keys, tx.read(self._sidecars, keys), strict=True) if text
        }
        said = {
            each: tuple(Sidecar.model_validate_json(texts[key]) for key in chosen_keys(each, texts))
            for each in ids
        }
        return [replace(a, sidecars=said.get(a.id) or a.sidecars) for a in arrivals]

    def report_joined(self, tx: Transaction, joined: Sequence[Incoming]) -> None:
        """Until now, the items of these pictures' sidecars have said that they have no picture."""
        if not tx.ask("EXISTS", self._sidecars):
            return
        pictures = (each for each in joined if not each.skipped)
        ids = {p.id[: p.id.rfind("/") + 1] + s.name for p in pictures for s in p.sidecars or ()}
        for item in self.job.items(tx, list(ids)):
            if item and item.error and item.error.message == LONE_SIDECAR:
                reason = Error(code=item.error.code, message="sidecar file")
                self.job.record(tx, item.but(error=reason))

    @property
    def _sidecars(self) -> str:
        return job_key(self.job.id, "sidecars")

    @property
    def _stems(self) -> str:
        return job_key(self.job.id, "stems")
