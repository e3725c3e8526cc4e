"""Search by words through the service, with no embedding model."""

import csv

import pytest
from PIL import Image, ImageDraw, ImageFont

from lookalike.fields.words import hashed
from lookalike.storage.collections import find_collection
from lookalike.storage.layout import collection_path
from tests.api import eventually, picture
from tests.objects import stored_objects
from tests.pictures import encode

NAME = "by-words"


def printed(size, place, text):
    sheet = Image.new("RGB", size, "white")
    ImageDraw.Draw(sheet).multiline_text(
        place, text, "black", ImageFont.load_default(32), spacing=20
    )
    return encode(sheet, "PNG")


@pytest.fixture(scope="module", autouse=True)
def _files(client):
    client.configure(NAME, embedding_model="none", read_text=True)
    files = {"trips/Zürich/DSC01273.jpg": picture(0), "b.jpg": picture(1)}
    files["scan.png"] = printed((480, 320), (40, 100), "Harbour Bakery\nTotal 12.50")
    files["long.png"] = printed((400, 2400), (40, 2100), "See you at\nthe lighthouse")
    client.add(NAME, files.items(), manifest={"b.jpg": {"sku": "AB-99417", "label": "Boots"}})
    client.wait_until_idle(NAME)


def fitting(client, text, **options):
    return [each.id for each in client.search(NAME, text=text, **options).results if each.fits]


def test_names_fields_and_print_are_found_with_their_places(client):
    assert fitting(client, "zurich 1273") == ["trips/Zürich/DSC01273.jpg"]
    assert fitting(client, "zurich", filter={"label": "Boots"}) == []
    answer = client.search(NAME, text="ab-99417", mode="words")
    assert [(f.field, f.text, f.spans) for f in answer.results[0].found] == [
        ("sku", "AB-99417", [(0, 8)])
    ]
    assert answer.coverage is None
    for text, line, top in [("12.50", "Total 12.50", 150), ("lighthouse", "the lighthouse", 2150)]:
        (found,) = client.search(NAME, text=text).results[0].found
        assert (found.field, found.text) == ("text", line)
        assert found.outline[0] == pytest.approx((40, top), abs=15)


def test_the_command_says_where_the_words_are_or_that_nothing_fits(stack):
    said = stack.cli("search", NAME, "--text", "zebra")
    assert "Nothing fits." in said.stdout
    assert "--set embedding_model=" in said.stderr
    (row,) = csv.DictReader(
        stack.cli("search", NAME, "--text", "boots", "--csv").stdout.splitlines()
    )
    assert (row["id"], row["fits"], row["found"]) == ("b.jpg", "true", "label: Boots")


def test_an_edit_shows_in_the_next_query(client):
    client.update(NAME, "b.jpg", metadata={"note": "muddy"})
    assert fitting(client, "muddy boots") == ["b.jpg"]
    client.update(NAME, "b.jpg", metadata={"note": None})
    assert fitting(client, "muddy") == []


def test_an_erased_pictures_words_are_erased(client, store):
    collection = find_collection(store, NAME)

    def traces():
        keys = [collection.key("columns"), *store.redis("KEYS", f"*{collection.uid}:postings:*")]
        held = [value for key in keys for value in store.binary("HVALS", key)]
        held += stored_objects(store, collection_path(collection.uid)).values()
        words = [b"Bakery", hashed("scan").to_bytes(8), hashed("bakery").to_bytes(8, "little")]
        return [any(word in content for content in held) for word in words]

    eventually(lambda: all(traces()))
    client.remove(NAME, ids=["scan.png"])
    assert fitting(client, "bakery") == []
    assert not any(traces())
