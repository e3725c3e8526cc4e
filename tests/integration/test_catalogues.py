"""A spreadsheet as people save it, through the API."""

import json

import pytest

from lookalike.api.errors import LookalikeError
from lookalike.storage.adding import plans
from lookalike.storage.layout import job_key
from lookalike.storage.servers.blobs import Blobs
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


def previewed(api, rows, files=(), **options):
    parts = {"manifest": ("m.csv", rows), "files": ("files.json", json.dumps(files))}
    return api.ok("POST", "manifests/preview", files=parts, data={"keep": True, **options})


def labels(api, *ids):
    return [api.image(image_id)["label"] for image_id in ids]


def test_a_plan_gives_its_rows_to_the_pictures_that_were_shown_and_no_others(api):
    api.add({"p/old.jpg": picture(0), "p/unsent.jpg": picture(0)})
    rows = b"id,label\nold.jpg,a\nnew.jpg,b\nlate.jpg,c\nunsent.jpg,d\n"
    shown = previewed(api, rows, ["p/new.jpg", "p/unsent.jpg", "p/bare.jpg"], limit=1)
    assert [row["joins"] for row in shown["rows"]] == ["stored", "file", "nothing"]
    assert (shown["counts"]["file"], shown["files_without_row"]) == (2, ["p/bare.jpg"])

    # Each of these fits a row better than what was shown.
    api.add(dict.fromkeys(["old.jpg", "new.jpg", "late.jpg"], picture(0)))
    job = api.add({"p/new.jpg": picture(1)}, plan=shown["plan"])
    outcomes = {"p/old.jpg": "updated", "p/new.jpg": "indexed", "late.jpg": "no_file"}
    assert api.outcomes(job) == outcomes
    assert labels(api, "p/old.jpg", "p/new.jpg") == ["a", "b"]
    assert labels(api, "old.jpg", "new.jpg", "late.jpg", "p/unsent.jpg") == [None] * 4


def test_a_plan_belongs_to_its_collection_and_expires(api, stack, store, monkeypatch):
    plan = previewed(api, b"id,label\na.jpg,a\n")["plan"]
    with Api(stack, "another") as other:
        assert code(other.post("images", data={"plan": plan})) == (404, "plan_not_found")
        assert other.get("").status_code == 404
    plans.erase_old_plans(store)
    with plans.planned_rows(store, api.name, plan) as rows:
        assert rows
    monkeypatch.setattr(plans, "PLAN_SECONDS", -5)
    with pytest.raises(LookalikeError, match="expired"), plans.planned_rows(store, api.name, plan):
        pass
    plans.erase_old_plans(store)
    assert not list(store.blobs.walk("plans/"))


def test_a_row_waits_for_a_file_whose_sender_fell_silent(api, store):
    plan = previewed(api, b"id,label\nslow.jpg,a\n", ["s/slow.jpg"])["plan"]
    job = api.send_files(plan=plan, more=True)
    store.redis("HSET", job_key(job["id"], "state"), "open_until", 1)
    api.wait(job)
    assert api.outcomes(api.add({"s/slow.jpg": picture(0)}, job=job["id"])) == {
        "s/slow.jpg": "indexed"
    }
    assert labels(api, "s/slow.jpg") == ["a"]


@pytest.mark.parametrize("way", ["manifest", "plan", "command"])
def test_a_row_goes_to_an_archives_member_before_a_stored_picture(api, stack, tmp_path, way):
    stored, members = [f"s1/{way}1.jpg", f"{way}2.jpg"], [f"autumn/{way}{n}.jpg" for n in (1, 2)]
    api.add(dict.fromkeys(stored, picture(0)), default_label="kept")
    archive = zipped(dict.fromkeys(members, picture(1)))
    rows = f"id,label\n{way}1.jpg,new\n{way}2.jpg,new\n".encode()
    if way == "manifest":
        api.add({"a.zip": archive}, rows)
    elif way == "plan":
        api.add({"a.zip": archive}, plan=previewed(api, rows, archives=True)["plan"])
    else:
        (tmp_path / "a.zip").write_bytes(archive)
        (tmp_path / "m.csv").write_bytes(rows)
        stack.cli("add", api.name, tmp_path / "a.zip", "--manifest", tmp_path / "m.csv")
    assert labels(api, *stored, *members) == ["kept", "kept", "new", "new"]


def test_the_row_of_a_member_that_is_lost_changes_no_stored_picture(api):
    api.add({"s1/lost.jpg": picture(0)})
    cut = zipped({"autumn/lost.jpg": picture(1)})[:600]
    job = api.add({"a.zip": cut}, b"id,label\nlost.jpg,new\n")
    assert api.outcomes(job) == {"a.zip": "damaged_archive", "lost.jpg": "no_file"}


def test_only_the_listed_files_are_taken_with_their_rows(api):
    ids = ["o/a.jpg", "o/b.jpg", "o/c.jpg", "o/loose.jpg"]
    api.add(dict.fromkeys(ids, picture(0)), default_label="old")
    members = dict.fromkeys([*ids[:3], "x/o/a.jpg"], picture(1))
    rows = b"id,label\nx/o/a.jpg,x\nb.jpg,b\nc.jpg,c\nloose.jpg,d\n"
    only = {"o/a.jpg": "o/a.jpg", "o/b.jpg": "o/b (2).jpg"}
    parts = [
        ("images", ("a.zip", zipped(members))),
        ("images", (ids[3], picture(1))),
        ("manifest", ("m.csv", rows)),
        ("only", ("only.json", json.dumps(only))),
    ]
    job = api.wait(api.ok("POST", "images", files=parts, data={"replace": True}))
    assert (job["counts"]["indexed"], job["counts"]["skipped"], job["counts"]["total"]) == (2, 3, 5)
    replaced = [i for i in ids if api.get(f"originals/{i}").content == picture(1)]
    assert replaced == ["o/a.jpg"]
    assert labels(api, *ids, "o/b (2).jpg") == ["old"] * 4 + ["b"]


def test_text_columns_stay_as_typed_by_every_way_in(api, stack, tmp_path):
    api.add({"t.jpg": picture(0)})
    rows = b"id,a,b,c\nt.jpg,14.07.2019,15.07.2019,16.07.2019\n"
    (manifest := tmp_path / "m.csv").write_bytes(rows)

    def typed():
        return [name for name, value in api.image("t.jpg")["metadata"].items() if "." in value]

    api.add(None, rows, text_columns=["a", "b"])
    assert typed() == ["a", "b"]
    with stack.client() as client:
        client.add(api.name, manifest=manifest, text_columns=["c"])
    assert typed() == ["c"]
    done = stack.cli("add", api.name, "--manifest", manifest, "--text-column=a", "--text-column=c")
    assert typed() == ["a", "c"]
    assert "The column 'b'" in done.stderr


def test_the_client_adds_nothing_with_a_bad_manifest(stack, tmp_path):
    (tmp_path / "m.csv").write_text("id,label\na.jpg,one\na.jpg,two\n")
    with stack.client() as client:
        with pytest.raises(LookalikeError, match=r"m\.csv, line 3"):
            client.add("refused", [("a.jpg", picture(0))], manifest=tmp_path / "m.csv")
        assert "refused" not in [each.name for each in client.collections()]


def test_a_row_wins_over_what_a_moved_file_brings_along(api, stack, tmp_path):
    (folder := tmp_path / "moving").mkdir()
    (folder / "a.jpg").write_bytes(picture(2))
    (tmp_path / "m.csv").write_text("id,label\nb.jpg,new\n")
    with stack.client() as client:
        client.add(api.name, folder, manifest={"moving/a.jpg": {"label": "old", "year": 1999}})
        (folder / "a.jpg").rename(folder / "b.jpg")
        client.add(api.name, folder, manifest=tmp_path / "m.csv")
    image = api.image("moving/b.jpg")
    assert (image["label"], image["metadata"]) == ("new", {"year": 1999})


def test_a_folder_in_place_takes_a_manifest_unless_that_is_bad(api, stack, tmp_path):
    (folder := tmp_path / "nas").mkdir()
    (folder / "lies.jpg").write_bytes(picture(3))
    add = ("add", api.name, folder, "--in-place", "--manifest", manifest := tmp_path / "m.csv")
    manifest.write_text("name,label\nlies.jpg,here\n")
    assert "no column is named 'id'" in stack.cli(*add, check=False).stderr
    assert "nas/lies.jpg" not in api.ids()
    stack.cli(*add, "--id-column", "name")
    assert labels(api, "nas/lies.jpg") == ["here"]


def test_an_import_keeps_text_columns_as_typed(api, stack):
    bucket = Blobs(stack.settings, "catalogued-scans")
    bucket.create()
    bucket.put("scan.jpg", picture(0))
    bucket.put("m.csv", b"id,number\nscan.jpg,14.07.2019\n")
    with stack.client() as client:
        client.import_bucket(api.name, bucket.bucket, manifest="m.csv", text_columns=["number"])
    assert api.image("scan.jpg")["metadata"] == {"number": "14.07.2019"}
