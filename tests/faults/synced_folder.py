"""A user who changes a folder that is indexed in place, syncs it, and edits its records."""

import hashlib
import random
from itertools import count
from pathlib import Path

from lookalike.schemas import Job
from tests.faults.history import History, Write, check_counts
from tests.faults.traffic import Api, picture

_FEWEST, _MOST = 3, 12


class SyncedFolder:
    """The folder holds still from a change until a sync of it has ended.

    The collection must then be the folder exactly, and an edit must have followed its file.
    """

    def __init__(self, path: Path, api: Api, history: History) -> None:
        self._path, self._history = path, history
        self._client, self._name = api.client, api.collection
        self._numbers = count(20_000)
        self._edits: dict[str, int] = {}
        """By id, the latest that was acknowledged. Every file of the folder has an entry."""
        self._unsynced: list[Write] = []
        path.mkdir()
        for _ in range(_FEWEST):
            self._write(self._new_id())
        self._job: Job | None = self._client.add_in_place(self._name, path, wait=False)

    def act(self, rng: random.Random) -> str | bool:
        if self._unsynced:
            return self.catch_up() and "syncs"
        edited, edit = rng.choice(list(self._edits)), next(self._numbers)
        self._client.update(self._name, edited, metadata={"edit": edit})
        self._edits[edited] = edit
        for image_id in rng.sample(list(self._edits), _FEWEST):
            rng.choice([self._write, self._move, self._add_or_delete])(image_id)
        return "edits in place"

    def catch_up(self) -> bool:
        """A step towards a sync of all changes. True once there has been one, and it was right."""
        if not self._unsynced:
            return True
        self._job = self._job or self._client.sync(self._name, wait=False)
        self._job = self._client.job(self._job)
        if not self._job.ended:
            return False
        items = list(self._client.job_items(self._job))
        check_counts(self._job, items)
        assert not self._job.error, self._job
        self._job = None
        # A sound picture can be in hand at every kill. No sync tries the same bytes again.
        for item in (failed := [item for item in items if item.status == "failed"]):
            assert item.error.code == "worker_crashed", item
            self._edits[item.id] = 0
            self._write(item.id)
        self._history.outcomes.update(f"{item.status} by a sync" for item in items)
        if failed:
            return False
        self._history.took_effect(self._unsynced)
        self.check()
        self._unsynced = []
        return True

    def check(self) -> None:
        within = {"id": {"prefix": f"{self._path.name}/"}}
        shown = {image.id: image for image in self._client.images(self._name, filter=within)}
        assert shown.keys() == self._edits.keys()
        for image_id, image in shown.items():
            assert image.sha256 == self._content(image_id), image
            assert image.metadata.get("edit", 0) >= self._edits[image_id], image

    def _write(self, image_id: str) -> None:
        self._file(image_id).write_bytes(picture(next(self._numbers)))
        self._edits.setdefault(image_id, 0)
        self._unsynced += self._history.begin({image_id: self._content(image_id)})

    def _move(self, image_id: str) -> None:
        new_id = self._new_id()
        self._unsynced += self._history.begin({new_id: self._content(image_id), image_id: None})
        self._file(image_id).rename(self._file(new_id))
        self._edits[new_id] = self._edits.pop(image_id)

    def _add_or_delete(self, image_id: str) -> None:
        if len(self._edits) < _MOST:
            return self._write(self._new_id())
        self._unsynced += self._history.begin({image_id: None})
        self._file(image_id).unlink()
        del self._edits[image_id]
        return None

    def _new_id(self) -> str:
        return f"{self._path.name}/{next(self._numbers)}.jpg"

    def _file(self, image_id: str) -> Path:
        return self._path.parent / image_id

    def _content(self, image_id: str) -> str:
        return hashlib.sha256(self._file(image_id).read_bytes()).hexdigest()
