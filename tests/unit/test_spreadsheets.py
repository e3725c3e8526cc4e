import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lookalike.sources.spreadsheets import unguarded, write_csv


def written(header, rows):
    file = io.StringIO(newline="")
    write_csv(file, header, rows)
    return file.getvalue()


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "text", ["=1+1", "+1", "-1", "@A1", " =1", "\t=1", "a;=1", 'a;"=1', "a\n=1"]
)
def test_text_never_becomes_a_formula(text, separator):
    file = io.StringIO(written([text], [["x", text]]), newline="")
    cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)


@settings(derandomize=True)
@given(st.text("'=-;\t\n\" a", min_size=1))
def test_the_guard_can_be_taken_off_again(text):
    _, (cell,) = csv.reader(io.StringIO(written(["id"], [[text]]), newline=""))
    assert unguarded(cell) == text


def test_other_values_come_back_unchanged():
    text = written(["id", "n"], [['a-b, "é"=1.jpg', -1.5], ["00123", None]])
    assert list(csv.reader(io.StringIO(text))) == [
        ["id", "n"],
        ['a-b, "é"=1.jpg', "-1.5"],
        ["00123", ""],
    ]
