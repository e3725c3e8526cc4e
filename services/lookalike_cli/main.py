"""The `lookalike` command."""

import gc
import importlib
import io
import signal
import sys
import warnings
from collections.abc import Sequence
from types import ModuleType

import typer

from lookalike.api.errors import LookalikeError
from lookalike_cli.repeats import refuse_repeats

# By panel of the help page: each command's module under `commands`, and its summary.
COMMANDS = {
    "Pictures": {
        "add": ("add", "Index files, folders, archives or a bucket's prefix."),
        "sync": ("sync", "Follow the changes in folders that are indexed in place."),
        "search": ("search", "Find pictures that match or resemble one."),
        "segment": ("search", "List the objects in a picture."),
        "compare": ("compare", "Say whether two pictures are duplicates or match."),
        "duplicates": ("duplicates", "Find the groups of duplicates in a collection."),
        "images": ("export", "List a collection's records."),
        "text": ("text", "Show what is printed in a picture or a document."),
        "fields": ("fields", "List what there is to filter by."),
        "share": ("access", "Make a link that shows some pictures, and no others."),
        "shares": ("access", "List a collection's shares, or end one."),
        "export": ("export", "Write a collection out as plain files."),
        "remove": ("pictures", "Erase pictures, by id or by filter."),
        "bin": ("bin", "List the pictures in the bin, restore some, or empty it."),
        "jobs": ("jobs", "List jobs; show, wait for, cancel, retry or undo one."),
    },
    "Labels": {
        "classify": ("labels", "Say which label a picture should have."),
        "review": ("labels", "Suggest labels, or find wrong ones or outliers."),
        "sample": ("labels", "Choose pictures that cover a collection."),
    },
    "Collections": {
        "collections": ("collections", "List collections; show, configure or delete one."),
        "folders": ("sync", "List the folders that are indexed in place, or drop one."),
        "groups": ("pictures", "List labels or discovered groups, and their pictures."),
        "watches": ("watches", "List, set or delete the watches that screen new pictures."),
        "alerts": ("watches", "List what the watches have found, or dismiss some."),
        "retrain": ("collections", "Learn a collection's model anew."),
        "evaluate": ("evaluate", "Measure search quality on pictures of known groups."),
    },
    "The service": {
        "demo": ("demo", "Start the local stack, index some pictures and search them."),
        "up": ("stack", "Start the local stack."),
        "down": ("stack", "Stop the local stack."),
        "status": ("stack", "Show whether the service is ready."),
        "gateway": ("serve", "Run the gateway alone."),
        "worker": ("serve", "Run one pool's worker alone."),
        "keys": ("access", "Make, list and revoke API keys."),
        "sessions": ("access", "List the browsers that are signed in, or sign them out."),
        "webhooks": ("watches", "List, add or delete the receivers of alerts and ended jobs."),
        "backup": ("recovery", "Save a collection as one archive."),
        "restore": ("recovery", "Load a collection from a backup."),
        "rebuild": ("recovery", "Restore Redis from the object store."),
    },
}


def build_app(arguments: Sequence[str]) -> typer.Typer:
    """The app, for which only the command that `arguments` name is imported.

    The others appear by their summary alone, which spares `--help` every slow import.
    """
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(help="Self-hosted image search.")(_options)
    asked = next((argument for argument in arguments if not argument.startswith("-")), None)
    for panel, commands in COMMANDS.items():
        for name, (module, summary) in commands.items():
            if name != asked:
                app.command(name, help=summary, rich_help_panel=panel)(lambda: None)
                continue
            command = getattr(importlib.import_module(f"lookalike_cli.commands.{module}"), name)
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=name, short_help=summary, rich_help_panel=panel)
            else:
                app.command(name, short_help=summary, rich_help_panel=panel)(command)
    refuse_repeats(app)
    return app


def main() -> None:
    # These clean up and end a command as Ctrl-C does, unless ignored, as SIGHUP is under nohup.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.showwarning = _show_warning
    try:
        app = _load_app()
        app(prog_name="lookalike")
    except KeyboardInterrupt:
        sys.exit(130)
    except (LookalikeError, OSError, ValueError) as error:
        from lookalike_cli.output import describe_error, note

        note(f"Error: {describe_error(error)}")
        sys.exit(2 if getattr(error, "code", None) == "wrong_arguments" else 1)


def _load_app() -> typer.Typer:
    """Imports take most of a short command's time, and garbage collection during them a fifth."""
    # An empty stand-in keeps httpx from importing its own command line, with click and pygments.
    sys.modules.setdefault("httpx._main", ModuleType("httpx._main"))
    gc.disable()
    try:
        return build_app(sys.argv[1:])
    finally:
        gc.freeze()
        gc.enable()


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    from lookalike_cli.output import note

    note(f"Warning: {message}")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"lookalike {version('lookalike')}")
        raise typer.Exit


def _options(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Print the version."
    ),
) -> None:
    """Options that come before any command."""
