"""The parts of the command line that need no service."""

import random
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from lookalike.api.errors import LookalikeError
from lookalike.service.settings import Settings
from lookalike_cli.evaluation import Outcome, average_precision, load_dataset, score
from lookalike_cli.main import COMMANDS, build_app
from lookalike_cli.options import parse_examples
from lookalike_cli.output import show_csv, show_table
from tests.stack import Stack

DOCS = Path(__file__).parents[2] / "docs"
NAMES = [name for panel in COMMANDS.values() for name in panel]


@pytest.mark.parametrize("name", NAMES)
def test_every_command_has_help_and_is_documented(name):
    result = CliRunner().invoke(build_app([name]), [name, "--help"])
    assert (result.exit_code, "Usage" in result.output) == (0, True)
    assert f"lookalike {name}" in (DOCS / "cli.md").read_text()


def test_every_setting_is_documented():
    page = (DOCS / "configuration.md").read_text()
    assert [n for n in Settings.model_fields if f"`LOOKALIKE_{n.upper()}`" not in page] == []


def test_help_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "lookalike_cli", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"httpx", "numpy", "pydantic", "PIL", "redis"}


@pytest.mark.parametrize(
    ("arguments", "variables", "expected"),
    [
        (["jobs"], {}, "Start it with `lookalike up`"),
        (["jobs"], {"LOOKALIKE_URL": "localhost"}, "not an http:// or https:// URL"),
        (["status"], {"LOOKALIKE_MAX_PIXELS": "many"}, "LOOKALIKE_MAX_PIXELS"),
        (["add", "c", "no\x1b[2Jwhere"], {}, r"no\x1b[2Jwhere: no such file"),
        (["search", "c", "--id", "a", "--box", "1,2"], {}, "--box takes x,y,width,height"),
    ],
)
def test_an_error_is_one_line(tmp_path, arguments, variables, expected):
    done = Stack(tmp_path).cli(*arguments, check=False, **variables)
    status = 2 if "--box" in arguments else 1
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1)
    assert expected in done.stderr


def test_text_never_becomes_markup_an_escape_or_a_formula(capsys):
    show_table(["Id"], [["[red]a[/oops] :smile:"], ["\x1b]0;title\x07\u202eb"]])
    assert [line.strip() for line in capsys.readouterr().out.splitlines()[1:]] == [
        "[red]a[/oops] :smile:",
        r"\x1b]0;title\x07\u202eb",
    ]
    show_csv(["id", "width"], [["=1+1", -1]])
    assert capsys.readouterr().out.splitlines()[1] == "'=1+1,-1"


def test_average_precision_counts_missing_results_as_zero():
    assert average_precision([True, False, True], findable=2) == pytest.approx((1 + 2 / 3) / 2)
    assert average_precision([True, False, True], findable=4) == pytest.approx((1 + 2 / 3) / 4)
    assert average_precision([], findable=1) == 0


def test_a_short_list_gets_no_credit_for_its_empty_places():
    full = Outcome("a", [False, True, True, False], [False, True], 1, milliseconds=30)
    short, empty = Outcome("a", [True], [True], 1, 10), Outcome("b", [], [], 1, 20)
    scores = score([full, short, empty], k=4)
    assert (scores.right, scores.precision, scores.first_right) == (1, 0.25, pytest.approx(1 / 3))
    assert (scores.mean_average_precision, scores.median_ms, scores.p95_ms) == (0.5, 20, 30)


def test_neither_ids_nor_their_order_tell_the_groups(tmp_path):
    names = [f"index/{group}/{n}.jpg" for group in ("cats", "dogs") for n in range(10)]
    for name in [*names, "index/cats/.DS_Store", "queries/cats/q.jpg", "other/x.jpg"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    dataset = load_dataset(tmp_path, [tmp_path / "other"], random.Random(0))
    groups = [sample.group for sample in dataset.index.values()]
    assert all(image_id.isdigit() for image_id in dataset.index)
    assert (groups.count("cats"), groups.count(None), dataset.natural_k) == (10, 1, 10)
    assert {"cats", "dogs"} <= set(groups[:8])

    (tmp_path / "queries/cats").rename(tmp_path / "queries/kats")
    with pytest.raises(LookalikeError, match="'kats' can have no right answer"):
        load_dataset(tmp_path, [], random.Random(0))


def test_a_file_whose_name_only_looks_like_a_part_can_be_liked():
    named, part = parse_examples(["chat#page=2.png", "chat#page=2.png#page=1&region=0,5,9,9"])
    assert named == "chat#page=2.png"
    assert part == {"id": named, "part": {"page": 1, "region": [0, 5, 9, 9]}}
