"""`compare`."""

from pathlib import Path
from typing import Annotated

import typer

from lookalike.client import Client
from lookalike.schemas import Outline
from lookalike_cli.options import AsJson
from lookalike_cli.output import note, plural, say, show_json

File = Annotated[Path, typer.Argument(help="A picture's file.", readable=False)]


def compare(a: File, b: File, as_json: AsJson = False) -> None:
    """Say whether two pictures are duplicates or match, and why. They need be in no collection."""
    answer = Client().compare(a, b)
    if as_json:
        return show_json(answer)
    if not (evidence := answer.evidence):
        return say("no match: nothing that they share is confirmed.")
    relation = "one is an edited copy" if evidence.copy else "two photographs of the same thing"
    if answer.verdict == "duplicate":
        relation = "the same picture"
    mirrored = ", mirrored" if evidence.mirrored else ""
    say(f"{answer.verdict}: {relation}{mirrored}.")
    say(f"Score {answer.score:.3f}, from {plural(evidence.inliers, 'inlier')}.")
    say(
        f"Shared: {_box(evidence.query_outline)} of {a}, and {_box(evidence.image_outline)} of {b}."
    )
    if answer.truncated:
        note("There was no time to compare every page or frame. They may yet be duplicates.")
    return None


def _box(outline: Outline) -> str:
    (left, right), (top, bottom) = ((min(axis), max(axis)) for axis in zip(*outline, strict=True))
    return f"{left:.0f},{top:.0f},{right - left:.0f},{bottom - top:.0f}"
