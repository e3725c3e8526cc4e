"""The model: all that was asked for each id, and so what the service may show for it.

One thread writes to an id, so its requests have an order. A request that was not acknowledged may
have happened, or may yet happen in a rebuild, until a later one is known to have taken effect.
"""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from lookalike.schemas import Image, Job, JobItem

Content = str | None
"""A picture's SHA-256, or None for no picture."""


@dataclass(frozen=True)
class Write:
    id: str
    place: int
    """Among the writes to its id."""


class History:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._contents: dict[str, list[Content]] = defaultdict(lambda: [None])
        self._effective: dict[str, int] = {}
        self._promises: dict[str, Sequence[Write]] = {}
        self.outcomes: Counter[str] = Counter()

    def begin(self, contents: Mapping[str, Content]) -> list[Write]:
        """Before a request is sent."""
        with self._lock:
            for image_id, content in contents.items():
                self._contents[image_id].append(content)
            return [Write(image_id, len(self._contents[image_id]) - 1) for image_id in contents]

    def withdraw(self, writes: Iterable[Write]) -> None:
        """The latest request was refused for good, so it has surely not happened."""
        with self._lock:
            for write in writes:
                del self._contents[write.id][write.place]

    def took_effect(self, writes: Iterable[Write]) -> None:
        with self._lock:
            for write in writes:
                self._effective[write.id] = max(write.place, self._effective.get(write.id, 0))

    def acknowledged(self, job: Job, writes: Sequence[Write]) -> None:
        with self._lock:
            self._promises[job.id] = writes

    def unfinished(self) -> list[str]:
        with self._lock:
            return list(self._promises)

    def ended(self, job: Job, items: Sequence[JobItem]) -> None:
        """Hold a job to what it promised: one outcome for each file, and a reason for a bad one."""
        writes, by_id = self._promises[job.id], {item.id: item for item in items}
        check_counts(job, items)
        assert sorted(item.id for item in items) == sorted(write.id for write in writes), job
        assert job.status == "succeeded" or job.counts.failed, job
        for write in writes:
            item = by_id[write.id]
            reason = item.error.code if item.error else None
            self.outcomes[f"{item.status}: {reason}" if reason else item.status] += 1
            if job.kind == "deletion":
                assert item.status == "deleted" or reason == "image_not_found", item
            elif write.id.startswith("broken"):
                assert item.status == "failed", item
                assert reason in ("not_an_image", "worker_crashed"), item
                continue
            elif reason == "superseded":
                assert write.place < len(self._contents[write.id]) - 1, f"By nothing: {item}"
                continue
            elif item.status == "failed":
                # A sound picture can be in hand at every kill.
                assert reason == "worker_crashed", item
                continue
            else:
                assert item.status in ("indexed", "unchanged", "updated"), item
            self.took_effect([write])
        with self._lock:
            del self._promises[job.id]

    def moment(self) -> dict[str, int]:
        """What is known to have taken effect. Take it before a read is sent."""
        with self._lock:
            return dict(self._effective)

    def check(
        self,
        moment: Mapping[str, int],
        images: Sequence[Image],
        *,
        at_rest: bool,
        whole: bool = True,
    ) -> None:
        """`images` claims to be the `whole` collection, or some of it, at a time since `moment`."""
        shown = {image.id: image.sha256 for image in images}
        assert len(shown) == len(images), f"Shown twice: {Counter(i.id for i in images)}"
        with self._lock:
            for image_id in {*self._contents, *shown} if whole else shown:
                since = self._contents[image_id][moment.get(image_id, 0) :]
                # A picture that is replaced during a query is left out of its results.
                allowed = since if len(set(since)) == 1 or at_rest else [*since, None]
                assert shown.get(image_id) in allowed, (
                    f"{image_id} shows {shown.get(image_id)}, of {self._contents[image_id]}, "
                    f"where number {moment.get(image_id, 0)} had taken effect."
                )


def check_counts(job: Job, items: Sequence[JobItem]) -> None:
    counts, listed = Counter(job.counts.model_dump()), Counter(item.status for item in items)
    if job.kind == "sync":  # It only counts the files that it did not have to read.
        listed["unchanged"] = max(listed["unchanged"], job.counts.unchanged)
    assert counts.pop("total") == listed.total(), (job, items)
    assert counts == listed, (job, items)
    assert not job.counts.queued, job
    assert all(item.error and item.error.message for item in items if item.status == "failed")
