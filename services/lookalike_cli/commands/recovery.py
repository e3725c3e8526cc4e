"""`backup`, `restore` and `rebuild`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.filesize import decimal

from lookalike.client import Client
from lookalike_cli.options import CollectionName, NoWait, refuse
from lookalike_cli.output import say
from lookalike_cli.progress import conclude, follow, report


def backup(
    collection: CollectionName,
    file: Annotated[Path | None, typer.Argument(help="Default: COLLECTION.tar.")] = None,
) -> None:
    """Save a collection as one archive, with its pictures, labels, metadata and settings."""
    file = file or Path()
    if file.is_dir():
        file /= f"{collection}.tar"
    elif file.exists() and not file.is_file():
        raise refuse(f"{file} is not a regular file.")
    elif not file.parent.is_dir():
        raise refuse(f"There is no folder {file.parent}.")
    Client().backup(collection, file)
    say(f"Saved {collection} in {file} ({decimal(file.stat().st_size)}).")


def restore(
    collection: Annotated[str, typer.Argument(help="Its name here, which must be free.")],
    file: Annotated[Path, typer.Argument(help="An archive from `lookalike backup`.")],
    no_wait: NoWait = False,
) -> None:
    """Load a collection from a backup."""
    client = Client()
    conclude(client, client.restore(collection, file, wait=False), no_wait)


def rebuild(no_wait: NoWait = False) -> None:
    """Restore every collection's catalog and index in Redis from the object store."""
    client = Client()
    jobs = client.rebuild(wait=False)
    if no_wait:
        for job in jobs:
            say(job.id)
        return
    if not jobs:
        say("No collection needed a rebuild.")
    succeeded = True
    for job in jobs:
        ended = follow(client, job)
        report(client, ended)
        succeeded &= ended.status == "succeeded"
    raise typer.Exit(0 if succeeded else 1)
