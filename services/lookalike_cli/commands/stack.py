"""`up`, `down` and `status`."""

import contextlib
import math
from typing import Annotated

import typer

from lookalike.api.errors import LookalikeError
from lookalike.client import Client
from lookalike.client.local import KEY_FILE
from lookalike.service.settings import Settings
from lookalike_cli.models import DEEP_MODEL, chooses_other_model, with_deep_model
from lookalike_cli.options import AsJson
from lookalike_cli.output import command_line, duration, note, say, show_json, show_table
from lookalike_cli.stack import processes
from lookalike_cli.stack.lifecycle import MOST_STARTS, LocalStack
from lookalike_cli.stack.plan import DEFAULT_PORT, Plan
from lookalike_cli.stack.supervision import programs


def up(
    detach: Annotated[
        bool, typer.Option("--detach", "-d", help="Return once it is ready, and leave it running.")
    ] = False,
    port: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=65535,
            help=f"The gateway's port, or 0 for any. Default: as before, or {DEFAULT_PORT}.",
        ),
    ] = None,
    deep: Annotated[
        bool, typer.Option("--deep", help=f"New collections use {DEEP_MODEL}.")
    ] = False,
    shards: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=64,
            help="Split the index among this many search workers. Default: as before, or 1.",
        ),
    ] = None,
) -> None:
    """Start the local stack: Redis, MinIO, the gateway and the four worker pools.

    Its data is kept in LOOKALIKE_HOME, and it listens on this machine only.
    """
    settings = with_deep_model(Settings()) if deep else Settings()
    stack = LocalStack(settings.home)
    client, started = ensure_running(settings, port, shards)
    if detach or not started:
        show_access(client, settings, started, attached=False)
        return
    supervisor = processes.find(stack.home, "supervisor")
    try:
        with contextlib.suppress(KeyboardInterrupt):
            show_access(client, settings, started, attached=True)
            processes.wait(supervisor, math.inf, pause=0.5)
    finally:
        with stack.lock():
            # Another terminal may have stopped this stack, and started its successor.
            if stack.supervisor_process in (None, *supervisor):
                stack.stop()


def ensure_running(
    settings: Settings, port: int | None, shards: int | None = None
) -> tuple[Client, bool]:
    """A client of the stack once it is ready, and whether the stack had to be started."""
    stack = LocalStack(settings.home)
    with stack.lock():
        running = stack.plan if stack.supervisor_process else None
        if running:
            _refuse_changes(running, settings, port, shards)
        try:
            for _ in range(MOST_STARTS):
                plan = running or stack.start(settings, port, note, shards)
                client = _client(plan)
                stack.wait_until_ready(plan, client.readiness)
                if running or not _is_anothers(client):
                    break
        except BaseException:
            if not running:
                stack.stop()
            raise
    return client, not running


def _is_anothers(client: Client) -> bool:
    """Two stacks that start at once may both find a port free. The slower must choose again."""
    try:
        client.me()
    except LookalikeError as error:
        return error.code == "unauthorized"
    return False


def show_access(client: Client, settings: Settings, started: bool, attached: bool) -> None:
    home = settings.home.resolve()
    say(f"Lookalike is {'' if started else 'already '}running at {client.url}")
    state = client.readiness()
    for warning in state.warnings:
        note(f"Warning: {warning}")
    if state.error and state.error.code == "rebuild_needed":
        say(state.checks["data"])
        say(f"  Rebuild:  {command_line('rebuild')}")
    else:
        say(f"  Sign in:  {client.sign_in_link()}")
    say(f"  API key:  in {home / KEY_FILE}")
    if settings.api_key not in (None, (home / KEY_FILE).read_text()):
        note("  Commands in this shell send LOOKALIKE_API_KEY, which is not this admin key.")
    say(f"  Logs:     in {home / 'logs'}")
    say(f"  To stop:  {'Ctrl-C' if attached else command_line('down')}")


def down() -> None:
    """Stop the local stack. Its data stays."""
    stack = LocalStack(Settings().home)
    if stack.plan:
        with stack.lock():
            if stack.stop():
                return say("Lookalike has stopped.")
    return say(f"Lookalike is not running in {stack.home}.")


def status(as_json: AsJson = False) -> None:
    """Show the local stack's parts, or the readiness of LOOKALIKE_URL. Exits 1 unless ready."""
    settings = Settings()
    stack = LocalStack(settings.home)
    plan = stack.plan if stack.supervisor_process else None
    if not plan and not settings.url:
        if processes.find(stack.home):
            raise LookalikeError(
                "not_running", "The stack has lost its supervisor. `lookalike up` restarts it."
            )
        raise LookalikeError(
            "not_running", f"Lookalike is not running in {stack.home}. `lookalike up` starts it."
        )

    client = _client(plan) if plan and not settings.url else Client()
    parts = programs(plan) if plan and client.url == plan.url else []
    try:
        state = client.readiness()
        ready, checks = state.ready, state.checks
    except LookalikeError as error:
        ready, checks = False, {"gateway": error.message}

    if as_json:
        details = {"checks": checks, "parts": [vars(part) for part in parts]}
        show_json({"url": client.url, "ready": ready, **details})
    else:
        say(f"Lookalike at {client.url} is {'ready' if ready else 'not ready'}.")
        for name, problem in checks.items():
            if problem != "ok":
                say(f"  {name}: {problem}")
        if parts:
            rows = [(p.name, p.state, p.pid, duration(p.seconds_up)) for p in parts]
            show_table(("Part", "State", "Pid", "Up for"), rows)
    raise typer.Exit(0 if ready else 1)


def _client(plan: Plan) -> Client:
    return Client(plan.url, plan.admin_key)


def _refuse_changes(plan: Plan, settings: Settings, port: int | None, shards: int | None) -> None:
    other_model = chooses_other_model(settings, plan.environment)
    if other_model or (port and port != plan.ports["gateway"]) or shards not in (None, plan.shards):
        raise LookalikeError(
            "already_running",
            f"Lookalike is already running at {plan.url} with other options. "
            "Run `lookalike down` first.",
        )
