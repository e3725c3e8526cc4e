"""`compare`."""

from pathlib import Path
from typing import Annotated

import typer

from lookalike.client import Client
from lookalike.schemas import Outline, Part
from lookalike_cli.options import AsJson
from lookalike_cli.output import note, plural, say, show_json

File = Annotated[Path, typer.Argument(help="A picture's file.", readable=False)]


def compare(a: File, b: File, as_json: AsJson = False) -> None:
    """Say whether two pictures are duplicates or match, and why. They need be in no collection."""
    answer = Client().compare(a, b)
    if as_json:
        return show_json(answer)
    if answer.truncated:
        note("Not every page or frame could be compared. Add the file to a collection, and search.")
    if not (evidence := answer.evidence):
        return say("no match: nothing that they share is confirmed.")
    relation = "one is an edited copy" if evidence.copy else "two photographs of the same thing"
    if answer.verdict == "duplicate":
        relation = "the same picture"
    mirrored = ", mirrored" if evidence.mirrored else ""
    say(f"{answer.verdict}: {relation}{mirrored}.")
    say(f"Score {answer.score:.3f}, from {plural(evidence.inliers, 'inlier')}.")
    ours = _place(evidence.query_outline, a, answer.a_part)
    return say(f"Shared: {ours}, and {_place(evidence.image_outline, b, answer.b_part)}.")


def _place(outline: Outline, file: Path, part: Part | None) -> str:
    (left, right), (top, bottom) = ((min(axis), max(axis)) for axis in zip(*outline, strict=True))
    box = f"{left:.0f},{top:.0f},{right - left:.0f},{bottom - top:.0f}"
    return f"{box} of {file} ({part})" if part else f"{box} of {file}"
