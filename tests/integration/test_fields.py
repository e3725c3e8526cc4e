"""Filters, fields and folders through the API, before and after their columns are folded."""

import json

import pytest

from lookalike.storage.collections import find_collection
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.files.fields import FieldStore
from lookalike.storage.layout import notes_key
from tests.api import Api, code, eventually, picture

CATALOGUE = """id,label,title,price,seller,listed
chairs/oak/0.jpg,chair,Oak chair,5.00,anna,2019-06-29T18:30:00
chairs/oak/1.jpg,chair,Oak chair (side),5,anna,2019-06-29
chairs/2.jpg,chair,Steel chair,80,ben,2020-01-05
lamps/3.jpg,lamp,Lamp on OAK,12.5,ben,2021-03-04
lamps/4.jpg,lamp,Brass lamp,1200,cleo,2021-03-05
5.jpg,,Rug,,,
"""
IDS = [line.partition(",")[0] for line in CATALOGUE.splitlines()[1:]]


@pytest.fixture(scope="module")
def api(stack):
    with Api(stack, "shop") as connected:
        connected.add({name: picture(n) for n, name in enumerate(IDS)}, CATALOGUE.encode())
        yield connected


@pytest.fixture
def stored(api, store):
    return find_collection(store, api.name)


def listed(api, conditions):
    return sorted(IDS.index(name) for name in api.ids(filter=json.dumps(conditions), limit=2))


@pytest.mark.parametrize(
    ("conditions", "numbers"),
    [
        ({"price": "5"}, [0, 1]),
        ({"listed": "2019-06-29"}, [0, 1]),
        ({"listed": "2021"}, [3, 4]),
        ({"listed": {"gte": "2019-07", "lte": 2020}}, [2]),
        ({"title": {"contains": "oak"}}, [0, 1, 3]),
        ({"id": {"prefix": "chairs/"}, "price": {"gt": 5}}, [2]),
        ({"any": [{"label": None}, {"seller": "cleo"}]}, [4, 5]),
        (
            {"file.width": {"gte": 240}, "file.format": "JPEG", "seller": {"not": "ben"}},
            [0, 1, 4, 5],
        ),
    ],
)
def test_search_and_listing_agree_on_what_a_filter_means(api, conditions, numbers):
    assert listed(api, conditions) == numbers
    assert sorted(map(IDS.index, api.found(picture(9), filter=json.dumps(conditions)))) == numbers
    assert api.ok("GET", "images", params={"filter": json.dumps(conditions)})["total"] == len(
        numbers
    )


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_an_edited_listing_makes_the_edit_and_nothing_else(api, stack, tmp_path, form):
    before, path = list(api.listing("images")), tmp_path / f"listing.{form}"
    listing = stack.cli("images", api.name, f"--{form}").stdout
    for text, passing in ((listing.replace("Rug", "Mat"), [5]), (listing, [])):
        path.write_text(text)
        done = stack.cli("add", api.name, "--manifest", path)
        assert "1 updated" in done.stdout
        assert "5 unchanged" in done.stdout
        assert listed(api, {"title": "Mat"}) == passing
    assert list(api.listing("images")) == before


def test_a_mistaken_field_is_refused_or_named(api):
    response = api.post("search", json={"id": IDS[0], "filter": {"prize": {"not": 1}}})
    assert code(response) == (400, "unknown_field")
    assert "'price'" in response.text
    for answer in (
        api.search(id=IDS[0], filter={"colour": "red"}),
        api.ok("GET", "images", params={"filter": '{"colour": "red"}'}),
    ):
        assert [(w["code"], w["field"]) for w in answer["warnings"]] == [
            ("unknown_field", "colour")
        ]
    response = api.post("deletions", json={"filter": {"colour": {"not": "red"}}})
    assert code(response) == (400, "unknown_field")


def test_fields_come_with_their_types_and_commonest_values(api):
    fields = {field["name"]: field for field in api.listing("fields", limit=3, values=1)}
    assert {"id", "label", "file.width", "title"} <= fields.keys()
    assert "file.taken" not in fields
    assert [fields["price"][key] for key in ("type", "images", "min", "max")] == [
        "number",
        5,
        5,
        1200,
    ]
    assert fields["listed"]["values"] == [{"value": "2019-06-29", "images": 2}]
    (title,) = api.listing("fields", name="title", contains="LAMP")
    assert [each["value"] for each in title["values"]] == ["Brass lamp", "Lamp on OAK"]


def test_folders_are_listed_with_what_lies_below_them(api):
    def folders(**query):
        return [(f["name"], f["images"]) for f in api.listing("subfolders", limit=1, **query)]

    assert folders() == [("chairs/", 3), ("lamps/", 2)]
    assert folders(prefix="chairs") == [("chairs/oak/", 2)]


def test_an_edit_shows_at_once_and_its_old_value_leaves_the_columns(api, stored):
    def columns():
        return b"".join(stored.store.binary("HVALS", stored.key("columns")))

    for note in ("secret", "harmless"):
        api.ok("PATCH", "images/5.jpg", json={"metadata": {"note": note}})
        assert listed(api, {"note": note}) == [5]
        assert listed(api, {"note": {"not": note}}) == [0, 1, 2, 3, 4]
        FieldStore(stored).fold()
        assert note.encode() in columns()
    assert b"secret" not in columns()
    api.ok("PATCH", "images/5.jpg", json={"metadata": {"note": None}})
    assert not list(api.listing("fields", name="note"))
    eventually(lambda: b"harmless" not in columns())


def test_the_columns_can_be_made_again_from_the_records(api, stored):
    before = list(api.listing("fields"))
    stored.store.redis("DEL", stored.key("blocks"), stored.key("columns"), notes_key(stored.uid, 0))
    Catalog(stored).refill_fields()
    assert list(api.listing("fields")) == before


def test_a_deletion_by_what_decoding_tells_waits_for_the_queued_files(api, stack, stored):
    api.add({"small.jpg": picture(7, (120, 90))}, b"id,note\nsmall.jpg,secret")
    FieldStore(stored).fold()
    stack.stop("extract")
    try:
        upload = api.send_files({"large.jpg": picture(8), "tiny.jpg": picture(8, (120, 90))})
        deletion = api.ok("POST", "deletions", json={"filter": {"file.width": {"lt": 200}}})
    finally:
        stack.start("extract")
    api.wait(upload)
    assert api.outcomes(api.wait(deletion)) == {"small.jpg": "deleted", "tiny.jpg": "deleted"}
    assert b"secret" not in b"".join(stored.store.binary("HVALS", stored.key("columns")))
    api.ok("DELETE", "images/large.jpg")
