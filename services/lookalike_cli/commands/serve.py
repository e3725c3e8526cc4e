"""`gateway` and `worker`: one part alone, as a container or a service unit runs it."""

import os
from typing import Annotated

import typer

from lookalike.api.names import Pool
from lookalike.service.shares import Share
from lookalike_cli.stack.plan import DEFAULT_PORT, HOST, python_command


def gateway(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = HOST,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port.")] = DEFAULT_PORT,
    processes: Annotated[int | None, typer.Option(min=1, help="How many processes.")] = None,
) -> None:
    """Run the gateway alone, against the servers that the LOOKALIKE_* settings name."""
    options = ["--processes", str(processes)] if processes else []
    _exec_module("lookalike_gateway", "--host", host, "--port", str(port), *options)


def worker(
    pool: Annotated[Pool, typer.Argument(help="The pool to work in.")],
    concurrency: Annotated[
        int | None,
        typer.Option(
            min=1, help="Default: one a core for extract and search, 2 for models, else 1."
        ),
    ] = None,
    shard: Annotated[
        str | None,
        typer.Option(metavar="I/N", help="For search: hold only share I of N of every index."),
    ] = None,
) -> None:
    """Run one pool's worker alone, against the servers that the LOOKALIKE_* settings name."""
    options = ["--concurrency", str(concurrency)] if concurrency else []
    if shard is not None:
        options += ["--shard", str(_share(pool, shard))]
    _exec_module("lookalike_workers", pool, *options)


def _share(pool: Pool, text: str) -> Share:
    if pool != "search":
        raise typer.BadParameter("Only the search pool has shards.", param_hint="--shard")
    try:
        return Share.parse(text)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--shard") from None


def _exec_module(module: str, *arguments: str) -> None:
    # The part replaces this process, so that it gets signals directly.
    command = python_command(module, *arguments)
    os.execv(command[0], command)
