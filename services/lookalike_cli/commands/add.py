"""`add`."""

from functools import partial
from typing import Annotated, Any

import typer
from rich.filesize import decimal

from lookalike.api.errors import LookalikeError
from lookalike.client import Client
from lookalike.client.export_folder import exported_manifest
from lookalike.client.files import check_paths
from lookalike.client.survey import Survey, UploadPlan, survey
from lookalike.schemas import Joins, ManifestPreview, PreviewRow
from lookalike_cli.changes import EXAMPLES, TITLES, note_kept, show_some
from lookalike_cli.in_place import InPlaceAdding
from lookalike_cli.options import CollectionName, NoWait, Yes, refuse
from lookalike_cli.output import confirm, note, plural, say
from lookalike_cli.progress import JobProgress, conclude

BUCKET = "s3://"
_LISTED_ROWS = 10_000
_JOINS: dict[Joins, str] = {
    "file": "Rows that join files",
    "stored": "Rows that join stored pictures",
    "ambiguous": "Rows that are ambiguous",
    "nothing": "Rows with no file",
}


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
    text_column: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Keep this column of the manifest as typed. Repeatable."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show ids and how rows join, and change nothing.")
    ] = False,
    prune: Annotated[
        bool, typer.Option("--prune", help="Also bin the pictures that have left these folders.")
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
    reading: dict[str, Any] = {
        "id_column": id_column,
        "locale": locale,
        "text_columns": text_column or [],
    }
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
        options = {"labels_from_folders": labels_from_folders, "replace": replace, "prune": prune}
        adding = InPlaceAdding(Client(), collection, name, options)
        if dry_run:
            return adding.dry_run(paths)
        add_rows = None
        if manifest:
            # A bad manifest is refused now. Its rows can be joined only once the files are in.
            _preview(adding.client, collection, manifest, survey([]), reading, limit=0)
            add_rows = partial(
                adding.client.add, collection, manifest=manifest, wait=False, **reading
            )
        return adding.run(paths, add_rows, no_wait=no_wait, yes=yes)
    if any(path.startswith(BUCKET) for path in paths):
        if len(paths) > 1 or labels_from_folders or dry_run or prune:
            raise refuse(
                "Add an s3:// prefix alone, with no --labels-from-folders, --dry-run or --prune."
            )
        return _import(collection, paths[0], manifest, reading, replace, no_wait)

    check_paths(paths)
    if exported := exported_manifest(paths, manifest):
        manifest, reading["id_column"] = str(exported[0]), exported[1]
    if dry_run:
        return _dry_run(collection, paths, manifest, reading, replace, prune)

    client = Client()
    plan = client.plan_upload(collection, paths, replace=replace, prune=prune)
    rows, expected = None, plan.files.total
    if manifest:
        rows = _preview(client, collection, manifest, plan.files, reading, keep=True, limit=0)
        expected += sum(rows.counts.values()) - rows.counts["file"]
    if not expected and not prune:
        raise refuse("There are no files to add.")
    if prune and _note_prunable(collection, plan):
        confirm("Move them to the bin?", yes=yes)
    expected += len(plan.to_prune())
    progress = JobProgress(client, expected)
    try:
        with progress:
            job = client.add(
                collection,
                paths,
                manifest=rows,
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
    return conclude(client, job, no_wait, expected)


def _preview(
    client: Client,
    collection: str,
    manifest: str,
    files: Survey,
    reading: dict[str, Any],
    **options: Any,
) -> ManifestPreview:
    """Says how the columns are read. A file that fails still claims its row."""
    preview = client.preview_manifest(collection, manifest, files.present, **reading, **options)
    for text in preview.notes:
        note(text)
    return preview


def _import(
    collection: str,
    url: str,
    manifest: str | None,
    reading: dict[str, Any],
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
        collection, bucket, prefix, manifest=key, replace=replace, wait=False, **reading
    )
    conclude(client, job, no_wait)


def _note_prunable(collection: str, plan: UploadPlan) -> list[str]:
    gone, kept = plan.ids("deleted"), plan.ids("kept")
    if kept:
        note_kept(collection, len(kept), kept[0])
    note(f"{plural(len(gone), 'picture')} to prune{f', such as {gone[0]}' if gone else ''}.")
    return gone


def _dry_run(
    collection: str,
    paths: list[str],
    manifest: str | None,
    reading: dict[str, Any],
    replace: bool,
    prune: bool,
) -> None:
    rows = None
    try:
        client = Client()
        plan = client.plan_upload(collection, paths, replace=replace, verify=True)
        if manifest:
            rows = _preview(client, collection, manifest, plan.files, reading, limit=_LISTED_ROWS)
    except LookalikeError as error:
        # Only the service reads manifests.
        if manifest or error.code not in ("not_running", "unavailable"):
            raise
        note(f"Nothing was compared with stored pictures. {error}")
        plan = survey(paths).plan({}, prune=prune, verify=False)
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
    show_some("Updated by their sidecars", len(plan.updated), plan.updated)
    say(f"Unchanged: {len(files.sizes) - len(sent) - len(moves) - len(plan.updated):,}")
    reasons = (f"{reason}: {count:,}" for reason, count in files.skipped.items())
    show_some("Files to skip", files.skipped.total(), reasons, most=None)
    causes = (f"{entry.id}: {entry.error}" for entry in files.failed)
    show_some("Files that would fail", len(files.failed), causes, most=None)
    taken = (f"{entry.where} as {entry.id}" for entry in files.repeated)
    show_some("Files whose id another file has", len(files.repeated), taken, most=None)
    if rows:
        _show_join(rows)
    say("This was a dry run: nothing has changed.")


def _show_join(preview: ManifestPreview) -> None:
    for joins, title in _JOINS.items():
        lines = [_described(row) for row in preview.rows if row.joins == joins]
        most = EXAMPLES if joins in ("file", "stored") else len(lines)
        show_some(title, preview.counts[joins], lines, most)
    show_some("Files with no row", len(preview.files_without_row), preview.files_without_row)


def _described(row: PreviewRow) -> str:
    if not row.id:
        return f"{row.name}: {row.reason}" if row.reason else row.name
    values = ", ".join(f"{k}={v}" for k, v in row.fields.items() if v is not None)
    return f"{row.name} -> {row.id}  {values}"
