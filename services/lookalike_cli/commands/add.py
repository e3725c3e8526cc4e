"""`add`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.filesize import decimal

from lookalike.api.errors import LookalikeError
from lookalike.client import Client
from lookalike.client.export_folder import exported_manifest
from lookalike.client.files import check_paths
from lookalike.client.joining import read_rows
from lookalike.client.survey import Survey, UploadPlan, survey
from lookalike.schemas import Job
from lookalike.sources.joining import Join, Rows, join
from lookalike_cli.changes import TITLES, show_some
from lookalike_cli.in_place import InPlaceAdding
from lookalike_cli.options import CollectionName, NoWait, Yes, refuse
from lookalike_cli.output import confirm, note, plural, say
from lookalike_cli.progress import JobProgress, conclude, follow, report

BUCKET = "s3://"


def add(
    collection: CollectionName,
    paths: Annotated[
        list[str] | None,
        typer.Argument(help="Files, folders, zip or tar archives; or one s3://bucket/prefix."),
    ] = None,
    labels_from_folders: Annotated[
        bool, typer.Option("--labels-from-folders", help="Label unlabelled files by their folders.")
    ] = False,
    manifest: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Labels and metadata, as CSV, JSON Lines or XLSX."),
    ] = None,
    id_column: Annotated[str, typer.Option(help="The manifest's column of file names.")] = "id",
    locale: Annotated[
        str | None,
        typer.Option(help="Such as de or en-GB: settles a manifest's 1.200 or 03/04/2019."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show ids and how rows join, and change nothing.")
    ] = False,
    prune: Annotated[
        bool, typer.Option("--prune", help="Also erase pictures that have left these folders.")
    ] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Let a file take the id of one from another folder.")
    ] = False,
    in_place: Annotated[
        bool,
        typer.Option("--in-place", help="Leave the files where they lie, and store no copy."),
    ] = False,
    name: Annotated[
        str | None, typer.Option(help="With --in-place, what the folder's ids start with.")
    ] = None,
    no_wait: NoWait = False,
    yes: Yes = False,
) -> None:
    """Index pictures as one job, sending only what is new or changed.

    `add trips/2019` gives a file the id `2019/IMG_1.jpg`. A manifest alone updates stored pictures.
    """
    paths = paths or []
    if not paths and not manifest:
        raise refuse("Give something to add: files, folders, archives, or a --manifest.")
    if name is not None and not (in_place and len(paths) == 1):
        raise refuse("--name goes with --in-place, and one folder.")
    if in_place:
        if not paths or (manifest and (no_wait or dry_run or manifest.startswith(BUCKET))):
            raise refuse(
                "--in-place takes folders. Its --manifest is a file on this machine, which is "
                "applied afterwards, and so goes with neither --no-wait nor --dry-run."
            )
        rows = read_rows(Path(manifest), id_column, locale, note) if manifest else {}
        options = {"labels_from_folders": labels_from_folders, "replace": replace, "prune": prune}
        adding = InPlaceAdding(Client(), collection, name, options)
        if dry_run:
            return adding.rehearse(paths)
        return adding.run(paths, rows, id_column, no_wait=no_wait, yes=yes)
    if any(path.startswith(BUCKET) for path in paths):
        if len(paths) > 1 or labels_from_folders or dry_run or prune:
            raise refuse(
                "Add an s3:// prefix alone, with no --labels-from-folders, --dry-run or --prune."
            )
        return _import(collection, paths[0], manifest, id_column, locale, replace, no_wait)

    check_paths(paths)
    if exported := exported_manifest(paths, manifest):
        manifest, id_column = str(exported[0]), exported[1]
    rows = read_rows(Path(manifest), id_column, locale, note) if manifest else {}
    if dry_run:
        return _rehearse(collection, paths, rows, replace, prune)

    client = Client()
    plan = client.plan_upload(collection, paths, replace=replace, prune=prune)
    files = plan.files
    if not files.total and not rows and not prune:
        raise refuse("There are no files to add.")
    joined = client.join(collection, rows, files)
    if prune and _gone(plan) and not (yes or confirm("Erase them?")):
        raise typer.Abort
    expected = files.total + len(rows) - len(joined.files)
    progress = JobProgress(client, expected)
    try:
        with progress:
            job = client.add(
                collection,
                paths,
                manifest=joined,
                id_column=id_column,
                labels_from_folders=labels_from_folders,
                replace=replace,
                plan=plan,
                wait=False,
                on_progress=progress,
            )
    except KeyboardInterrupt:
        note("Stopped. What was sent is being indexed, and the same command sends the rest.")
        raise
    if moves := plan.moves:
        note(f"{plural(len(moves), 'picture')} moved, with labels and metadata.")
    return _finish(client, job, expected, plan.ids("deleted") if prune else [], no_wait)


def _finish(client: Client, job: Job, expected: int, gone: list[str], no_wait: bool) -> None:
    if no_wait:
        if gone:
            note(f"Job {client.remove(job.collection, gone, wait=False).id} prunes.")
        return say(job.id)
    job = follow(client, job, expected)
    report(client, job)
    if gone and job.status != "cancelled":
        removal = follow(client, client.remove(job.collection, gone, wait=False))
        report(client, removal)
        job = removal if job.status == "succeeded" else job
    raise typer.Exit(0 if job.status == "succeeded" else 1)


def _import(
    collection: str,
    url: str,
    manifest: str | None,
    id_column: str,
    locale: str | None,
    replace: bool,
    no_wait: bool,
) -> None:
    bucket, _, prefix = url.removeprefix(BUCKET).partition("/")
    inside = f"{BUCKET}{bucket}/"
    if manifest and not manifest.startswith(inside):
        raise refuse(
            f"An import's manifest is in its bucket: {inside}KEY. For a file on this machine, "
            "import first, and then run `add` with --manifest alone."
        )
    client = Client()
    key = manifest and manifest.removeprefix(inside)
    job = client.import_bucket(
        collection,
        bucket,
        prefix,
        manifest=key,
        id_column=id_column,
        locale=locale,
        replace=replace,
        wait=False,
    )
    conclude(client, job, no_wait)


def _gone(plan: UploadPlan) -> list[str]:
    gone, unknown = plan.ids("deleted"), plan.ids("kept")
    if unknown:
        note(
            f"Keeping {plural(len(unknown), 'picture')}, such as {unknown[0]}, whose folder is "
            "empty or unreadable, as an unmounted disk is. To prune those, delete the folder."
        )
    note(f"{plural(len(gone), 'picture')} to prune{f', such as {gone[0]}' if gone else ''}.")
    return gone


def _rehearse(collection: str, paths: list[str], rows: Rows, replace: bool, prune: bool) -> None:
    try:
        client = Client()
        plan = client.plan_upload(collection, paths, replace=replace, verify=True)
        joined = client.join(collection, rows, plan.files)
    except LookalikeError as error:
        if error.code not in ("not_running", "unavailable"):
            raise
        note(f"Nothing was compared with stored pictures. {error}")
        plan = UploadPlan(files := survey(paths), files.differences({}, verify=False), prune)
        joined = join(rows, files.ids, ())
    files, sent = plan.files, [*plan.ids("new"), *plan.ids("changed")]
    say(f"Files to send: {len(sent):,} ({decimal(sum(files.sizes[name] for name in sent))})")
    for kind in ("new", "changed"):
        show_some(TITLES[kind], len(plan.ids(kind)), plan.ids(kind))
    moves = plan.moves
    show_some(
        TITLES["moved"], len(moves), (f"{move.was} -> {name}" for name, move in moves.items())
    )
    gone = "Pictures to prune" if prune else "Deleted, and kept until you add with --prune"
    show_some(gone, len(plan.ids("deleted")), plan.ids("deleted"), most=None)
    show_some(TITLES["kept"], len(plan.ids("kept")), plan.ids("kept"))
    say(f"Unchanged: {len(files.sizes) - len(sent) - len(moves):,}")
    reasons = (f"{reason}: {count:,}" for reason, count in files.skipped.items())
    show_some("Files to skip", files.skipped.total(), reasons, most=None)
    causes = (f"{entry.id}: {entry.error}" for entry in files.failed)
    show_some("Files that would fail", len(files.failed), causes, most=None)
    taken = (f"{entry.where} as {entry.id}" for entry in files.repeated)
    show_some("Files whose id another file has", len(files.repeated), taken, most=None)
    if rows:
        _show_join(joined, files)
    say("This was a dry run: nothing has changed.")


def _show_join(joined: Join, files: Survey) -> None:
    for title, ids in (("files", joined.files), ("stored pictures", joined.stored)):
        pairs = (
            f"{name} -> {image_id}  "
            + ", ".join(f"{k}={v}" for k, v in joined.rows[name].items() if v is not None)
            for name, image_id in ids.items()
        )
        show_some(f"Rows that join {title}", len(ids), pairs)
    causes = (f"{name}: {why}" for name, why in joined.ambiguous.items())
    show_some("Rows that are ambiguous", len(joined.ambiguous), causes, most=None)
    show_some("Rows with no file", len(joined.unmatched), joined.unmatched, most=None)
    bare = sorted(files.ids - set(joined.files.values()))
    show_some("Files with no row", len(bare), bare)
