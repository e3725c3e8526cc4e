import csv
import io

import pytest

from lookalike.sources.spreadsheets import write_csv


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


def test_other_values_come_back_unchanged():
    text = written(["id", "n"], [['a-b, "é"=1.jpg', -1.5], ["00123", None]])
    assert list(csv.reader(io.StringIO(text))) == [
        ["id", "n"],
        ['a-b, "é"=1.jpg', "-1.5"],
        ["00123", ""],
    ]
