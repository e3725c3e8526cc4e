"""A spreadsheet as people save it, through the API."""

import json

import pytest

from tests.api import Api, code, picture
from tests.archives import zipped

CATALOGUE = """Datei;Wert;Datum
Z:\\Archiv\\2008\\IMG_1.jpg;1.200;03/04/2019
/mnt/2009/img_1.JPG;12,50 €;05/06/2020
2009/IMG_2.jpg;7;
IMG_2.jpg;8;
Z:\\Archiv\\2010\\IMG_1.jpg;9;
Summe;1.236,50;
""".encode()
IDS = ["2008/IMG_1.jpg", "2009/IMG_1.jpg", "2009/IMG_2.jpg"]
OPTIONS = {"id_column": "Datei", "locale": "de"}


@pytest.fixture(scope="module")
def api(stack):
    with Api(stack, "catalogued") as connected:
        yield connected


def test_an_ambiguous_spelling_is_refused_with_its_column_and_the_option(api):
    response = api.post(
        "images", files={"manifest": ("m.csv", CATALOGUE)}, data={"id_column": "Datei"}
    )
    assert code(response) == (400, "invalid_manifest")
    assert "'Datum'" in response.text
    assert "locale" in response.text


def test_a_preview_tells_what_an_upload_then_does(api):
    parts = {"manifest": ("m.csv", CATALOGUE), "files": ("files.json", json.dumps(IDS))}
    preview = api.ok("POST", "manifests/preview", files=parts, data=OPTIONS)
    assert [row["id"] or row["joins"] for row in preview["rows"]] == [*IDS, "ambiguous", "nothing"]
    assert preview["columns"] == ["Wert", "Datum", "Wert_unit"]
    assert len(preview["notes"]) == 3

    files = {"2008.zip": zipped({IDS[0]: picture(0)}), IDS[1]: picture(1), IDS[2]: picture(2)}
    assert api.outcomes(api.add(files, CATALOGUE, **OPTIONS)) == dict.fromkeys(IDS, "indexed") | {
        "IMG_2.jpg": "ambiguous_row",
        "Z:\\Archiv\\2010\\IMG_1.jpg": "no_file",
    }
    for row in preview["rows"][:3]:
        assert api.image(row["id"])["metadata"] == {k: v for k, v in row["fields"].items() if v}
    assert api.ids(filter='{"Wert": {"lt": 20}}') == IDS[1:]
    assert api.ids(filter='{"Datum": "2019-04-03"}') == IDS[:1]

    alone = b"id,note\n/mnt/img_2.jpg,a\n/mnt/2008/img_1.jpg,b"
    assert set(api.outcomes(api.add(None, alone, exact_ids=True)).values()) == {"no_file"}
    assert api.outcomes(api.add(None, alone)) == {IDS[0]: "updated", "mnt/img_2.jpg": "no_file"}
