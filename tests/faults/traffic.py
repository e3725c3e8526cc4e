"""What the fault tests send, and how they wait."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import TypeVar

import httpx

from lookalike import Client, LookalikeError
from lookalike.schemas import Job
from tests.archives import tarred
from tests.pictures import encode, scene
from tests.stack import Stack

T = TypeVar("T")

RESUME_SECONDS = 60
"""The promise: this long after the last fault, everything is moving again."""
_PATIENCE = 3 * RESUME_SECONDS


@cache
def picture(seed: int) -> bytes:
    return encode(scene(seed, (128, 96)))


def pictures(prefix: str, seeds: range) -> dict[str, bytes]:
    return {f"{prefix}{seed}.jpg": picture(seed) for seed in seeds}


def archive(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """The same files as one tar, which the extract pool unpacks after it is acknowledged."""
    return {"pictures.tar": tarred(files)}


class Api:
    """One try for each request, so that a test knows exactly what was acknowledged."""

    def __init__(self, url: str, key: str, collection: str) -> None:
        self.collection = collection
        self.client = Client(url, key, patience=0)
        self._http = httpx.Client(
            base_url=f"{url}/v1/collections/{collection}",
            headers={"Authorization": f"Bearer {key}"},
            timeout=120,
            trust_env=False,
            verify=False,
        )

    def send(self, method: str, path: str, **options: object) -> httpx.Response:
        try:
            response = self._http.request(method, path, **options)
        except httpx.TransportError as error:
            raise LookalikeError("unavailable", f"No answer: {error!r}") from None
        if response.is_error:
            raise LookalikeError(**response.json()["error"], status=response.status_code)
        return response

    def upload(self, files: Mapping[str, bytes]) -> Job:
        parts = [("images", file) for file in files.items()]
        return Job.model_validate_json(self.send("POST", "images", files=parts).content)

    def outcome(self, job: Job) -> Job:
        """The job once it has ended, through any outage."""
        return until(lambda: (now := self.client.job(job)).ended and now, str(job))

    def add(self, files: Mapping[str, bytes]) -> Job:
        job = self.outcome(until(lambda: self.upload(files), "an upload"))
        assert job.status == "succeeded", list(self.client.job_items(job, "failed"))
        return job

    def settle(self) -> None:
        until(lambda: self.client.collection(self.collection).idle, "idleness", 2 * _PATIENCE)

    def found(self) -> list[str]:
        """The id of every picture that a search can reach, sorted."""
        query = {"image": picture(0), "mode": "similar", "limit": 1000}
        search = partial(self.client.search, self.collection, **query)
        answer = until(lambda: not (each := search()).missing_shards and each, "a whole search")
        return sorted(result.id for result in answer.results)


def until(attempt: Callable[[], T], what: str, seconds: float = _PATIENCE) -> T:
    """The first true result. Temporary errors are waited out; any other is raised."""
    deadline, last = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if result := attempt():
                return result
        except LookalikeError as error:
            if not error.temporary:
                raise
            last = error
        time.sleep(0.1)
    raise AssertionError(f"Waited {seconds:g} s for {what}. The last error: {last}")


@contextlib.contextmanager
def frozen(stack: Stack, part: str) -> Iterator[None]:
    stack.kill(part, signal.SIGSTOP)
    try:
        yield
    finally:
        stack.kill(part, signal.SIGCONT)


@contextlib.contextmanager
def running(
    command: Sequence[str], environment: Mapping[str, str], **options: object
) -> Iterator[subprocess.Popen[bytes]]:
    """A process that ends with the block, with all its children."""
    with subprocess.Popen(command, env=environment, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(30)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wipe_and_rebuild(stack: Stack) -> None:
    """Lose all that Redis holds, with the other parts running, and get it back."""
    stack.stop("redis")
    for file in (stack.home / "redis").glob("*/*"):
        file.unlink()
    stack.start("redis")
    with stack.client() as client:
        until(lambda: (e := client.readiness().error) and e.code == "rebuild_needed", "the wipe")
        for job in client.rebuild(wait=False):
            client.wait(job, timeout=10 * RESUME_SECONDS)
