"""`backup`, `restore` and `rebuild`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.filesize import decimal

from lookalike.client import Client
from lookalike_cli.options import CollectionName, NoWait, refuse
from lookalike_cli.output import note, plural, say
from lookalike_cli.progress import conclude, follow, report


def backup(
    collection: CollectionName,
    file: Annotated[Path | None, typer.Argument(help="Default: COLLECTION.tar.")] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the file, once the new backup is whole.")
    ] = False,
) -> None:
    """Save a collection as one archive, with its pictures, labels, metadata and settings."""
    file = file or Path()
    if file.is_dir():
        file /= f"{collection}.tar"
    elif file.exists() and not file.is_file():
        raise refuse(f"{file} is not a regular file.")
    elif not file.parent.is_dir():
        raise refuse(f"There is no folder {file.parent}.")
    if file.exists() and not overwrite:
        raise refuse(f"{file} exists. Name another file, or replace it with --overwrite.")
    summary = Client().backup(collection, file, overwrite=overwrite)
    size = decimal(file.stat().st_size)
    say(f"Saved {collection} in {file} ({plural(summary.images, 'picture')}, {size}).")
    if summary.in_place:
        note(
            f"It lacks the originals of {plural(summary.in_place, 'file')} indexed in place. Back "
            "up their folders too."
        )


def restore(
    collection: Annotated[str, typer.Argument(help="Its name here, which must be free.")],
    file: Annotated[Path, typer.Argument(help="An archive from `lookalike backup`.")],
    no_wait: NoWait = False,
) -> None:
    """Load a collection from a backup."""
    client = Client()
    conclude(client, client.restore(collection, file, wait=False), no_wait)


def rebuild(no_wait: NoWait = False) -> None:
    """Compare Redis with the object store, and restore each collection that differs."""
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
