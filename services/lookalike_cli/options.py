"""Arguments that several commands take, and the parsing of their text."""

import json
import re
from typing import Annotated
from urllib.parse import parse_qsl

import typer

from lookalike.api.errors import LookalikeError
from lookalike.api.names import GroupKind
from lookalike.client.connection import body
from lookalike.client.parts import GivenExample
from lookalike.schemas import Box, CollectionSettings, Filter, PartOf
from lookalike_cli.models import with_resolved_model

CollectionName = Annotated[str, typer.Argument(help="The collection's name.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AsJsonLines = Annotated[bool, typer.Option("--jsonl", help="Print JSON Lines.")]
AsCsv = Annotated[bool, typer.Option("--csv", help="Print CSV.")]
NoWait = Annotated[
    bool, typer.Option("--no-wait", help="Print the job's id, and leave it running.")
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
FilterText = Annotated[
    str | None,
    typer.Option("--filter", metavar="JSON", help='Over label and metadata: {"label": "cat"}.'),
]
Groups = Annotated[
    GroupKind | None,
    typer.Option(help="The groups that the object modes use. Default: labels, if there are any."),
]
Assignments = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help=f"A collection setting: {', '.join(CollectionSettings.model_fields)}. Repeatable.",
    ),
]

SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 24 * 3600, "w": 7 * 24 * 3600}


def refuse(message: str) -> LookalikeError:
    return LookalikeError("wrong_arguments", message)


def parse_filter(text: str | None) -> Filter | None:
    if text is None:
        return None
    try:
        parsed = json.loads(text)
    except json.JSONDecodeError:
        parsed = None
    if not isinstance(parsed, dict):
        raise refuse("""--filter takes a JSON object, such as '{"label": "cat"}'.""")
    return parsed


def parse_seconds(text: str) -> int | None:
    """A length of time such as 30m or 2w. None if it is not one."""
    found = re.fullmatch(r"([1-9][0-9]{0,8}) ?([smhdw])", text)
    return int(found[1]) * SECONDS[found[2]] if found else None


def parse_box(text: str | None) -> Box | None:
    if text is None:
        return None
    try:
        x, y, width, height = map(float, text.split(","))
    except ValueError:
        raise refuse("--box takes x,y,width,height in pixels, such as 40,60,200,150.") from None
    return x, y, width, height


def parse_examples(texts: list[str] | None) -> list[GivenExample] | None:
    """Each is an id, which may end in a part as a URL spells it: `#page=3&region=0,0,90,90`."""

    def parse(text: str) -> GivenExample:
        found = re.fullmatch(r"(.+)#((?:&?(?:page|seconds|region)=[\d.,]+)+)", text)
        return body(PartOf, id=found[1], part=dict(parse_qsl(found[2]))) if found else text

    return list(map(parse, texts)) if texts else None


def parse_settings(assignments: list[str] | None) -> dict[str, str | None]:
    """An empty value, or `null`, unsets."""
    settings: dict[str, str | None] = {}
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        name = name.replace("-", "_")
        if not equals or name not in CollectionSettings.model_fields:
            names = ", ".join(CollectionSettings.model_fields)
            raise refuse(f"--set takes NAME=VALUE, not {assignment!r}. The names are {names}.")
        settings[name] = None if value in ("", "null") else value
    return with_resolved_model(settings)
