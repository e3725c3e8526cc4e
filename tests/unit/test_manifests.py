import csv
import io
import json
import re
import tracemalloc
import zipfile
from datetime import date, datetime

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lookalike.api.errors import LookalikeError
from lookalike.sources.manifests import read_manifest
from lookalike_cli.output import show_csv

CLEAN = "id,label,sku\ncafé.jpg,cup,00123\nb/c.png,,7\n"
EXPECTED = {"café.jpg": {"label": "cup", "sku": "00123"}, "b/c.png": {"label": None, "sku": "7"}}


def read(content, name="m.csv", **options):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    rows = list(read_manifest(file, name, **options))
    assert not file.closed
    assert len({row.id for row in rows}) == len(rows)
    return {row.id: row.fields for row in rows}


def saved(workbook):
    file = io.BytesIO()
    workbook.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", " , ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\n\n,,\n", ",,\n")),
        "\ufeff" + CLEAN,
        CLEAN.replace("id,label", '"ID",Label'),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace("b/c", "./b/c"),
        '"Stock; by id, 5" tall\n\nsep=;\n' + CLEAN.replace(",", ";"),
        CLEAN + "\ufeff" + CLEAN,
        ",id,label,sku\n0,café.jpg,cup,00123\n1,b/c.png,,7",
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(content):
    assert read(content) == EXPECTED


@settings(derandomize=True)
@given(st.lists(st.text('a,;\t|"\n é').map(str.strip), min_size=1), st.sampled_from(",;\t"))
def test_any_cell_survives_any_separator(notes, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([("id", "a,b;c"), *enumerate(notes)])
    assert [fields["a,b;c"] or "" for fields in read(file.getvalue()).values()] == notes


def test_rows_know_the_line_they_start_on():
    file = io.BytesIO(b'Title\nid,note\na,"two\nlines"\n\nb,x\n')
    assert [row.line for row in read_manifest(file, "m.csv")] == [3, 6]


def test_another_column_can_hold_the_ids():
    assert read("id,File\n7,a.jpg\n", id_column="file") == {"a.jpg": {"id": "7"}}


@pytest.mark.parametrize("name", ["m.jsonl", "manifest"])
def test_json_lines_keep_their_types(name):
    content = '{"ID": 7, "Label": 3, "tags": ["a"], "old": null}\n\n{"id": "b", "price": 1.5}'
    assert read(content, name) == {
        "7": {"label": "3", "tags": ["a"], "old": None},
        "b": {"price": 1.5},
    }


@pytest.mark.parametrize(
    ("name", "content", "line", "cause"),
    [
        ("m.csv", "", 1, "empty"),
        ("m.csv", "file,label\na,b", 1, "no column is named 'id'.*file,label"),
        ("m.csv", "id,Year,year\n", 1, "'year' appears twice"),
        ("m.csv", "id,n\na,1\na,2", 3, "other values on line 2"),
        ("m.csv", "id,n\n,1", 2, "no 'id'"),
        ("m.csv", "id,n\na,1,5", 2, "column 3"),
        ("m.csv", 'id,n\na,"open\nb,2\n', 2, "not closed"),
        ("m.csv", "id\n../", 2, "is empty"),
        (
            "m.csv",
            "id,Wert\na,7\nb,1.200",
            3,
            "'Wert'.*--locale en for 1.200 or --locale de for 1200",
        ),
        ("m.csv", "id,day\na,03/04/2019", 2, "'day'.*en-GB for 2019-04-03.*en-US for 2019-03-04"),
        ("m.csv", "id,day\na,13/04/2019\nb,4/13/2019\nc,3/4/2019", 4, "more than one way"),
        ("m.csv", "id\na\ncafé".encode("cp1252"), 3, "not UTF-8"),
        ("m.csv", CLEAN.encode("utf-16"), 1, "not UTF-8"),
        ("m.jsonl", '{"id": "a"}\n{"id": "b",}', 2, "not JSON"),
        ("m.jsonl", '{"id": "a", "n": NaN}', 1, "NaN"),
        ("m.jsonl", '{"id": "a", "n": 1e999}', 1, "infinity"),
        ("m.jsonl", '{"id": "a", "n": 99999999999999999999}', 1, "64 bits"),
        ("m.jsonl", '{"id": "a", "n": "\\ud800"}', 1, "surrogate"),
        ("m.jsonl", '{"id": "a", "n": 1, "n": 2}', 1, "twice"),
        ("m.jsonl", '{"id": "a", "label": ["b"]}', 1, "must be text"),
        ("m.json", '[{"id": "a"}]', 1, "no list"),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(name, content, line, cause):
    with pytest.raises(LookalikeError, match=f"^{name}, line {line}: .*{cause}") as caught:
        read(content, name)
    assert caught.value.code == "invalid_manifest"


def test_a_workbook_is_read_from_the_sheet_with_the_ids():
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    sheet = workbook.create_sheet()
    for row in [["Stock"], [], ["ID", "Label", "sku"], ["café.jpg", "cup", "00123"], []]:
        sheet.append(row)
    sheet.append(["b/c.png", None, 7])
    assert read(saved(workbook), "m.XLSX") == EXPECTED


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (123, "00000", "00123"),
        (12, '"INV-"0000', "INV-0012"),
        (197412, '000"."00', "1974.12"),
        (12.0, "General", "12"),
        (0.1 + 0.2, "General", "0.3"),
        (-1.125, "0.00", "-1.13"),
        (1.125, "General", "1.125"),
        (1234.5, "$#,##0.00", "1234.5"),
        (True, "General", "TRUE"),
        (date(2024, 1, 31), "dd/mm/yyyy", "2024-01-31"),
        (date(1950, 6, 1), "mmm-yy", "1950-06"),
        (date(1950, 7, 14), "yyyy", "1950"),
        (date(1950, 6, 1), "d-mmm-yy", "1950-06-01"),
        (datetime(2024, 1, 31, 9, 30), "d/m/yy h:mm", "2024-01-31T09:30:00"),
    ],
)
def test_workbook_cells_become_text(value, number_format, text):
    workbook = openpyxl.Workbook()
    workbook.active.append(["id", "value"])
    workbook.active.append(["a", value])
    workbook.active["B2"].number_format = number_format
    assert read(saved(workbook), "m.xlsx") == {"a": {"value": text}}


def test_a_workbooks_numbers_are_the_same_in_every_locale():
    workbook = openpyxl.Workbook()
    for row in [["id", "weight", "share"], ["a", 1.125, 0.125], ["b", "1.125"]]:
        workbook.active.append(row)
    workbook.active["C2"].number_format = "0.0%"
    assert read(saved(workbook), "m.xlsx", locale="de") == {
        "a": {"weight": "1.125", "share": "12.5", "share_unit": "%"},
        "b": {"weight": "1125", "share": None, "share_unit": None},
    }


def test_a_workbook_that_unpacks_past_the_limit_is_refused():
    with pytest.raises(LookalikeError, match="unpacks to"):
        read(saved(openpyxl.Workbook()), "m.xlsx", max_bytes=1000)


def test_a_row_of_totals_is_left_out_and_told_of():
    notes = []
    content = "id;kind;price\na;x;1,5\nTotal;film;2\nSumme;;3,5 €\n;Total:;3,5"
    assert list(read(content, explain=notes.append)) == ["a", "Total"]
    assert notes == [
        "Line 4 is a row of totals, and is left out.",
        "The column 'price' holds numbers: 1,5 is read as 1.5.",
    ]


def test_labels_are_never_rewritten_and_near_twins_are_told_of():
    notes = []
    rows = read("id;label\na;1,5\nb;Beach\nc;beach.", explain=notes.append)
    assert rows["a"] == {"label": "1,5"}
    assert notes == ["The column 'label' has 'Beach' and 'beach.', which are different values."]


def test_json_lines_are_never_rewritten():
    fields = {"a": "1.200", "b": "03/04/2019", "c": "$5", "d": 1.0, "e": "e\u0301 "}
    fields |= {"A": [{}], " b": 2, "ID": 3, "Label": 4, "label": None}
    assert read(json.dumps(fields | {"id": "Total"}), "m.jsonl", locale="de") == {"Total": fields}


def test_a_long_manifest_is_read_in_little_memory():
    content = "id,price\n" + "".join(f'{n}.jpg,"{n},50"\n' for n in range(10_000))
    file = io.BytesIO(content.encode())
    tracemalloc.start()
    try:
        assert (
            sum(row.fields["price"].endswith(".50") for row in read_manifest(file, "m")) == 10_000
        )
        assert tracemalloc.get_traced_memory()[1] < 300_000
    finally:
        tracemalloc.stop()


def test_a_file_that_is_no_workbook_is_named():
    with pytest.raises(LookalikeError, match=r"m\.xlsx .* not an XLSX"):
        read(CLEAN, "m.xlsx")


def test_text_columns_are_kept_as_typed_and_must_exist():
    content = "id;Room;price;bought\na.jpg;1.200;1,50;03/04/2019\n"
    assert read(content, text_columns=["room", "bought", "ID"]) == {
        "a.jpg": {"Room": "1.200", "price": "1.50", "bought": "03/04/2019"}
    }
    for name, text in (("m.csv", content), ("m.jsonl", '{"id": "a.jpg", "Room": "1.200"}')):
        with pytest.raises(LookalikeError, match="no column 'rom' to keep as text"):
            read(text, name, text_columns=["Room", "rom"])


def sheet_of(*rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    return workbook


def repacked(content, change):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as given, zipfile.ZipFile(file, "w") as archive:
        for name in given.namelist():
            archive.writestr(name, change(given.read(name).decode()))
    return file.getvalue()


def test_a_merged_cell_belongs_to_each_of_its_rows():
    workbook = sheet_of(["Stock"], ["id", "label", "n"], ["a", "cup", 1], ["b"], [], ["c"], ["d"])
    for cells in ("A1:C1", "B3:B6", "C3:C4", "B7:B9"):
        workbook.active.merge_cells(cells)
    rows = read(saved(workbook), "m.xlsx")
    assert [(each["label"], each["n"]) for each in rows.values()] == [
        *[("cup", "1")] * 2,
        ("cup", None),
        (None, None),
    ]


@pytest.mark.parametrize("number", [27, 31, 32, 33, 36, 50, 58])
def test_the_built_in_dates_and_times_of_east_asia_are_read(number):
    workbook = sheet_of(["id", "day"], ["a", 43660])
    workbook.active["B2"].number_format = "0.00"
    content = repacked(saved(workbook), lambda xml: xml.replace('FmtId="2"', f'FmtId="{number}"'))
    shown = "00:00:00" if number in (32, 33) else "2019-07-14"
    assert read(content, "m.xlsx") == {"a": {"day": shown}}


def test_strict_open_xml_reads_like_the_usual():
    def strict(xml):
        usual = r"schemas.openxmlformats.org/(spreadsheetml|officeDocument|drawingml)/2006"
        return re.sub(usual, r"purl.oclc.org/ooxml/\1", xml)

    workbook = sheet_of(["id", "label", "day"], ["a", "cup", date(2019, 7, 14)], ["b"])
    workbook.active.merge_cells("B2:B3")
    workbook.iso_dates = True
    assert read(repacked(saved(workbook), strict), "m.xlsx") == {
        "a": {"label": "cup", "day": "2019-07-14"},
        "b": {"label": "cup", "day": None},
    }


def test_a_formula_without_its_result_clears_nothing():
    with pytest.raises(LookalikeError, match="line 3: a formula has no saved result"):
        read(saved(sheet_of(["=TODAY()"], ["id", "n"], ["a", "=1+1"])), "m.xlsx")


FILE = {"width": 4, "height": 3, "bytes": 99, "format": "JPEG", "sha256": "0" * 64}
METADATA = {"n": 1.0, "id": "007", "day": "03/04/2019", "width": "1.200", "deep": {"a": [1, None]}}
METADATA |= {"texts": ["a;-b", "a;'=b", "e\u0301 ", "\x85\u202e\n", "c:\\x85\\new"], "sold": True}


@pytest.mark.parametrize("name", ["m.csv", "m.xlsx"])
@pytest.mark.parametrize("label", [None, "-1", "'=a", "two\nlines", "a\\new\u202a", "1,5"])
def test_a_listing_gives_back_what_it_lists(capsys, name, label):
    metadata = json.dumps(METADATA, ensure_ascii=False)
    show_csv(["id", "label", *FILE, "metadata"], [["=a.jpg", label, *FILE.values(), metadata]])
    content = capsys.readouterr().out
    if name == "m.xlsx":
        content = saved(sheet_of(*csv.reader(io.StringIO(content))))
    assert json.dumps(read(content, name)) == json.dumps({"=a.jpg": METADATA | {"label": label}})


def test_a_listing_may_lose_and_gain_columns():
    content = 'id;sha256;metadata;price\na;0;{"price": 1};\nb;1;{"price": 1, "n": null};2,50'
    assert read(content) == {"a": {"price": 1}, "b": {"price": "2.50", "n": None}}


def test_any_other_table_keeps_every_column_and_says_so():
    content, said = 'id,width,format,metadata\na,10,A4,{"k":1}\nb,20,A3,old', []
    assert read(content, explain=said.append) == {
        "a": {"width": "10", "format": "A4", "metadata": '{"k":1}'},
        "b": {"width": "20", "format": "A3", "metadata": "old"},
    }
    assert "A listing needs 'sha256'" in said[0]


def test_a_listing_in_json_lines_gives_back_what_it_lists():
    record = {"id": "a", "label": None, "metadata": METADATA, "thumbnail_url": "/a", "new": 1}
    assert read(json.dumps(record | FILE), "m.jsonl") == {"a": METADATA | {"label": None, "new": 1}}
    assert read('{"id": "a", "metadata": {"n": 1}}', "m.jsonl") == {"a": {"metadata": {"n": 1}}}
