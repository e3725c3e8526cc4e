"""`remove` and `groups`."""

import sys
from functools import partial
from typing import Annotated

import typer

from lookalike.client import Client
from lookalike_cli.changes import confirm_selection, show_some
from lookalike_cli.options import (
    AsJson,
    CollectionName,
    FilterText,
    NoWait,
    Yes,
    parse_filter,
    refuse,
)
from lookalike_cli.output import note, plural, say, show_json, show_table
from lookalike_cli.progress import follow, report


def remove(
    collection: CollectionName,
    ids: Annotated[list[str] | None, typer.Argument(help="The pictures' ids.")] = None,
    where: FilterText = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be erased, and change nothing.")
    ] = False,
    no_wait: NoWait = False,
    yes: Yes = False,
) -> None:
    """Erase pictures for good, those in the bin too. Exits 1 if an id is unknown."""
    selection = parse_filter(where)
    if bool(ids) == bool(selection):
        raise refuse("Give either the ids of the pictures to erase, or a --filter.")
    client = Client()
    preview = partial(client.preview_removal, collection, ids or None, filter=selection)
    found = preview()
    share = f"{plural(found.images, 'picture')} of the {found.of:,} in {collection}"
    share += f", and {found.binned:,} in its bin" if found.binned else ""
    if dry_run:
        say(f"This would erase {share}{':' if found.ids else '.'}")
        for image_id in found.ids:
            say(f"  {image_id}")
        if more := found.images - len(found.ids):
            say(f"  and {more:,} more")
        show_some("From the bin", found.binned, found.binned_ids)
        for image_id in found.unknown:
            note(f"Error: {collection} has no picture {image_id}.")
        say("This was a dry run: nothing has changed.")
        raise typer.Exit(1 if found.unknown else 0)
    if not yes and (found.binned or found.images > (0 if selection else 1)):
        if sys.stdin.isatty():
            show_some("From the bin", found.binned, found.binned_ids)
        confirm_selection(f"Erase {share}?", found, preview)
    note(f"Erasing {share}.")
    job = client.remove(collection, ids or None, filter=selection, wait=False)
    if no_wait:
        return say(job.id)
    job = follow(client, job)
    report(client, job)
    unknown = list(client.job_items(job, "skipped")) if ids and job.counts.skipped else []
    for item in unknown:
        note(f"Error: {collection} has no picture {item.id}.")
    raise typer.Exit(0 if job.status == "succeeded" and not unknown else 1)


def groups(
    collection: CollectionName,
    group: Annotated[str | None, typer.Argument(help="List this group's pictures.")] = None,
    labels: Annotated[
        bool, typer.Option("--labels", help="Group by label, and not as discovered.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the groups that were discovered in a collection, or the pictures of one."""
    client = Client()
    if group is not None:
        images = (
            client.images(collection, filter={"label": group})
            if labels
            else client.group_images(collection, group)
        )
        if as_json:
            return show_json(list(images))
        return show_table(("Id", "Label"), ((image.id, image.label) for image in images))
    found = list(client.labels(collection) if labels else client.groups(collection))
    if as_json:
        return show_json(found)
    if not found:
        return say(f"{collection} has no {'labels' if labels else 'discovered groups yet'}.")
    rows = ((each.name, f"{each.images:,}") for each in found)
    return show_table(("Label" if labels else "Group", "Pictures"), rows)
