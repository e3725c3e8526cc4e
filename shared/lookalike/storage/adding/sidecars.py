"""Joining a job's pictures to the sidecars that come as files of their own, in any order.

Until it ends, the job keeps what each sidecar says, and the stems of its pictures' names. Either
side is noted before it looks for the other, so two requests at once cannot miss each other.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

from lookalike.schemas import Sidecar
from lookalike.sources.sidecars import (
    chosen_keys,
    own_keys,
    picture_stems,
    sidecar_key,
    sidecar_stems,
    wanted_keys,
)
from lookalike.storage.adding.admission import Incoming
from lookalike.storage.layout import job_key
from lookalike.storage.servers.transaction import Transaction
from lookalike.storage.work.jobs import FileOutcome, JobStore


@dataclass(frozen=True)
class JobSidecars:
    job: JobStore

    def keep(self, arrivals: Sequence[Incoming]) -> list[str]:
        """Keep the sidecars among these. Returns the ids of earlier pictures that may want one."""
        files = {a.id: a.sidecars for a in arrivals if a.skipped and a.sidecars}
        said = {key: each[0] for path, each in files.items() for key in own_keys(path, each)}
        if not said:
            return []

        def note(tx: Transaction) -> None:
            for key, sidecar in said.items():
                tx.set(self._sidecars, key, sidecar.model_dump_json(exclude_none=True))

        self.job.store.transact(note, grows=True)
        stems = set[str]().union(*map(sidecar_stems, map(sidecar_key, files)))
        ranges = (("ZRANGE", self._stems, f"({stem}\0", f"({stem}\1", "BYLEX") for stem in stems)
        members = chain.from_iterable(self.job.store.redis.pipeline(*ranges))
        return [i for i in {each.rpartition("\0")[2] for each in members} if chosen_keys(i, said)]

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

    @property
    def _sidecars(self) -> str:
        return job_key(self.job.id, "sidecars")

    @property
    def _stems(self) -> str:
        return job_key(self.job.id, "stems")
