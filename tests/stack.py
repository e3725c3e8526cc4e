"""A real local stack in a home of its own, started and stopped through the real CLI."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Self

from lookalike import Client, LookalikeError
from lookalike.service.settings import Settings
from lookalike_cli.stack import processes
from lookalike_cli.stack.lifecycle import LocalStack
from lookalike_cli.stack.plan import Plan
from lookalike_cli.stack.supervision import call_supervisor, group_of, programs

LOOKALIKE = [sys.executable, "-m", "lookalike_cli"]


class Stack:
    """`with Stack(home, lease_seconds=2) as stack:` runs one with those LOOKALIKE_* settings.

    Its parts are `redis`, `broker`, `minio`, `gateway`, `extract`, `cluster`, `train` and `search`.
    Unless it is given an `embedding_model`, its collections start with none. Nor do they read text.
    """

    def __init__(self, home: Path, **settings: object) -> None:
        self.home = home.resolve()
        self.user_environment = {
            **{k: v for k, v in os.environ.items() if not k.startswith("LOOKALIKE_")},
            "LOOKALIKE_EMBEDDING_MODEL": "none",
            "LOOKALIKE_READ_TEXT": "false",
            "LOOKALIKE_MODEL_CACHE": str(self.home / "models"),
            **{f"LOOKALIKE_{name.upper()}": str(value) for name, value in settings.items()},
            "LOOKALIKE_HOME": str(self.home),
        }

    def __enter__(self) -> Self:
        self.up()
        return self

    def __exit__(self, *_: object) -> None:
        self.down()

    def cli(
        self, *arguments: object, check: bool = True, **variables: str
    ) -> subprocess.CompletedProcess[str]:
        """Run `lookalike` as this home's user would, with some more environment `variables`."""
        done = subprocess.run(
            [*LOOKALIKE, *map(str, arguments)],
            env=self.user_environment | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def up(self, *options: object) -> str:
        """Start it, on the same ports as before if it has run before. Returns what was printed."""
        port = () if LocalStack(self.home).plan else ("--port", 0)
        return self.cli("up", "--detach", *port, *options).stdout

    def down(self) -> None:
        self.cli("down")

    @property
    def plan(self) -> Plan:
        plan = LocalStack(self.home).plan
        assert plan, "The stack has never been up."
        return plan

    @property
    def url(self) -> str:
        return self.plan.url

    @property
    def key(self) -> str:
        return self.plan.admin_key

    @property
    def environment(self) -> dict[str, str]:
        """What its processes run with, and so what one more gateway or worker needs."""
        return self.user_environment | self.plan.environment

    @property
    def settings(self) -> Settings:
        names = {f"LOOKALIKE_{name.upper()}": name for name in Settings.model_fields}
        return Settings(**{names[k]: v for k, v in self.environment.items() if k in names})

    def client(self, key: str | None = None, **options: float) -> Client:
        return Client(self.url, key or self.key, **options)

    def log(self, part: str) -> str:
        return (self.home / "logs" / f"{part}.log").read_text(errors="replace")

    def pid(self, part: str) -> int | None:
        """The part's main process, which also leads its process group. None while it is down."""
        return next(p.pid for p in programs(self.plan) if p.name == part)

    def pids(self, part: str | None = None) -> list[int]:
        """All processes of a part (`supervisor` is one too) or of the stack, oldest first."""
        return [process.pid for process in processes.find(self.home, part)]

    def kill(self, part: str, number: int = signal.SIGKILL) -> None:
        """Signal a part with its children. If that ends it, the supervisor starts it again."""
        if pid := self.pid(part):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(pid, number)

    def stop(self, part: str) -> None:
        """Stop a part gracefully, until `start`."""
        call_supervisor(self.plan, "stopProcess", f"{group_of(part)}:{part}", True)

    def start(self, part: str) -> None:
        call_supervisor(self.plan, "startProcess", f"{group_of(part)}:{part}", False)

    def wait_until_ready(self, timeout: float = 90) -> None:
        deadline, state = time.monotonic() + timeout, None
        with self.client() as client:
            while time.monotonic() < deadline:
                with contextlib.suppress(LookalikeError):
                    if (state := client.readiness()).ready:
                        return
                time.sleep(0.2)
        raise AssertionError(f"Not ready after {timeout} s: {state}")
