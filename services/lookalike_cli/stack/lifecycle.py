"""Starts and stops the stack of one home."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import psutil
from filelock import FileLock

from lookalike.api.errors import LookalikeError
from lookalike.client.local import KEY_FILE, URL_FILE
from lookalike.schemas import Readiness
from lookalike.service.settings import Settings
from lookalike_cli.stack import processes
from lookalike_cli.stack.plan import SERVERS, Plan, make_plan, python_command
from lookalike_cli.stack.servers import Announce
from lookalike_cli.stack.supervision import STOP_SECONDS, programs, supervisor_config

READY_SECONDS = 300
"""Generous, since Redis replays its whole log at the start. A crash is noticed much sooner."""
MOST_STARTS = 4
"""A part that has been started this often, with the stack still not ready, will never run."""


class LocalStack:
    def __init__(self, home: Path) -> None:
        self.home = home.resolve()
        self.logs = self.home / "logs"

    @property
    def plan(self) -> Plan | None:
        """What the stack runs, or ran last."""
        file = self.home / processes.PLAN_FILE
        return Plan.model_validate_json(file.read_bytes()) if file.exists() else None

    @property
    def supervisor_process(self) -> psutil.Process | None:
        return next(iter(processes.find(self.home, "supervisor")), None)

    def lock(self) -> FileLock:
        """Held while starting or stopping, so that two commands never do either at once."""
        try:
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.home / "run").mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            message = f"{self.home}: {error.strerror}. Set LOOKALIKE_HOME to a writable folder."
            raise LookalikeError("unavailable", message) from None
        return FileLock(self.home / "run" / "lock")

    def start(
        self, settings: Settings, port: int | None, announce: Announce, shards: int | None
    ) -> Plan:
        self.stop()  # Whatever a killed supervisor left behind still holds the ports and the data.
        settings = settings.model_copy(update={"home": self.home})
        plan = make_plan(settings, port, self.plan, announce, shards)
        for folder in ("logs", "redis", "minio"):
            (self.home / folder).mkdir(mode=0o700, exist_ok=True)
        self._write(processes.PLAN_FILE, plan.model_dump_json(indent=2))
        self._write("run/supervisor.conf", supervisor_config(plan))
        self._write("run/redis.conf", plan.redis_config("redis"))
        self._write("run/broker.conf", plan.redis_config("broker"))
        self._write(KEY_FILE, plan.admin_key)
        self._write(URL_FILE, plan.url)

        # Settings meant for some other MinIO must not steer this one.
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("MINIO_")}
        marks = {processes.HOME_MARK: str(self.home), processes.PART_MARK: "supervisor"}
        with (self.logs / "supervisor.log").open("ab") as log:
            subprocess.Popen(
                python_command("lookalike_cli.stack.supervisord", "-c", "run/supervisor.conf"),
                cwd=self.home,
                env=inherited | plan.environment | marks,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                umask=0o077,
            )
        return plan

    def wait_until_ready(self, plan: Plan, ask: Callable[[], Readiness]) -> None:
        """Return once the service is ready, or lacks only a rebuild, which needs it running."""
        deadline = time.monotonic() + READY_SECONDS
        supervisor = self.supervisor_process
        starts: dict[str, set[int]] = defaultdict(set)
        problem = "the gateway does not answer"
        while time.monotonic() < deadline:
            if supervisor is None or not processes.is_alive(supervisor):
                raise self._failure("supervisor")
            with contextlib.suppress(LookalikeError):
                state = ask()
                if state.ready or (state.error and state.error.code == "rebuild_needed"):
                    return
                if state.error and state.error.code in ("wrong_bucket", "unsafe_redis"):
                    problem = state.checks["data"]
                    break
                problem = "; ".join(f"{k}: {v}" for k, v in state.checks.items() if v != "ok")
            for name, pid in _pids(plan).items():
                starts[name].add(pid)
                if len(starts[name]) >= MOST_STARTS:
                    raise self._failure(name)
            time.sleep(0.2)
        else:
            problem = f"Not ready after {READY_SECONDS} s ({problem}). See {self.logs}."
        raise LookalikeError("unavailable", problem)

    def stop(self) -> bool:
        """Stop the services, then the servers. Says whether anything was running."""
        running = bool(processes.find(self.home))
        (self.home / URL_FILE).unlink(missing_ok=True)
        if running:
            # A living supervisor stops its parts in order, and the later steps find nothing.
            self._terminate(["supervisor"], 2 * STOP_SECONDS + 5)
            parts = self.plan.commands if self.plan else {}
            self._terminate([part for part in parts if part not in SERVERS], STOP_SECONDS)
            self._terminate(list(SERVERS), STOP_SECONDS)
        return running

    def _terminate(self, parts: list[str], seconds: float) -> None:
        families = [processes.find(self.home, part) for part in parts]
        parents = [family[0] for family in families if family]
        for parent in parents:
            with contextlib.suppress(psutil.NoSuchProcess):
                parent.terminate()
        processes.wait(parents, seconds)
        for part in parts:
            processes.kill(processes.find(self.home, part))

    def _failure(self, part: str) -> LookalikeError:
        log = self.logs / f"{part}.log"
        last = "".join(log.read_text(errors="replace").strip().splitlines()[-1:])
        return LookalikeError(
            "unavailable", f"Could not start {part}. Its log, {log}, ends: {last[-400:]}"
        )

    def _write(self, name: str, text: str) -> None:
        """Replace a file in one step, with one that only its owner can read."""
        with tempfile.NamedTemporaryFile("w", dir=self.home / "run", delete=False) as file:
            file.write(text)
        Path(file.name).replace(self.home / name)


def _pids(plan: Plan) -> dict[str, int]:
    try:
        return {part.name: part.pid for part in programs(plan) if part.pid}
    except LookalikeError:
        return {}  # The supervisor itself is still starting.
