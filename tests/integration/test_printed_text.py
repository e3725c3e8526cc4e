"""Printed text, from an upload to the route, the client and the command."""

import csv
import io
import json

import pytest

from lookalike import LookalikeError
from tests.api import picture
from tests.media import strip, video
from tests.pictures import encode, scene
from tests.printing import LINES, pdf, printed, shown

NAME = "printed-text"


@pytest.fixture(scope="module")
def job(client):
    """The collection reads only once it has been indexed, like one of an earlier release."""
    files = {
        "photo.jpg": picture(1),
        "scans/sideways.png": encode(printed().rotate(90, expand=True), "PNG"),
        "letter.pdf": pdf(shown(["Dear Ms Il1O0,", "many thanks"])),
        "junk.pdf": pdf(shown(LINES), letters=0xE000),
        "talk.mp4": video([scene(2, (480, 240))] * 10 + [printed()] * 10, rate=5),
    }
    job = client.add(NAME, files.items())
    assert [each.read for each in client.texts(NAME, "letter.pdf")] == [False]
    client.configure(NAME, read_text=True)
    assert client.wait_until_idle(NAME, timeout=120).signals["text"].images == len(files)
    return job


def lines(client, image_id):
    (part,) = client.texts(NAME, image_id)
    assert part.read
    return [line.text for line in part.lines]


def test_stored_pictures_gain_their_text(client, job):
    assert lines(client, "photo.jpg") == []
    assert lines(client, "scans/sideways.png") == LINES
    assert lines(client, "letter.pdf") == ["Dear Ms Il1O0,", "many thanks"]
    shots = [[line.text for line in each.lines] for each in client.texts(NAME, "talk.mp4")]
    assert (shots[0], shots[-1]) == ([], LINES)
    with pytest.raises(LookalikeError) as refusal:
        lines(client, "absent.jpg")
    assert refusal.value.status == 404


def test_a_malformed_text_has_a_note_and_its_page_is_read(client, job):
    notes = {item.id: item.note for item in client.job_items(job, "indexed") if item.note}
    assert list(notes) == ["junk.pdf"]
    assert "malformed" in notes["junk.pdf"]
    assert lines(client, "junk.pdf") == LINES


def test_a_new_picture_is_read_after_it_is_indexed(client, job):
    client.add(NAME, [("later.png", encode(printed(["Added later"]), "PNG"))])
    client.wait_until_idle(NAME, timeout=120)
    assert lines(client, "later.png") == ["Added later"]


def test_the_command(stack, job):
    assert stack.cli("text", NAME, "scans/sideways.png").stdout.splitlines() == LINES
    rows = list(csv.DictReader(io.StringIO(stack.cli("text", NAME, "letter.pdf", "--csv").stdout)))
    assert (rows[1]["part"], rows[1]["text"]) == ("page 1", "many thanks")
    assert len(json.loads(rows[1]["outline"])) == 4


def test_the_command_says_that_reading_is_off(stack, client):
    client.configure("unread", read_text=False)
    client.add("unread", [("photo.jpg", picture(1))])
    said = stack.cli("text", "unread", "photo.jpg", check=False)
    assert said.returncode == 1
    assert "Reading is off. `lookalike collections unread --set read_text=true`" in said.stderr


def test_a_long_picture_has_the_words_of_all_its_regions(stack, client, collection):
    size, said = (480, 480), ["Ask Gwendolyn first", "Bring the xylophone"]
    first, last = (printed([line], size, 20, (40, 300)) for line in said)
    chat = strip([first, *[printed([], size)] * 14, last])
    client.configure(collection, read_text=True)
    client.add(collection, [("chat.png", encode(chat, "PNG"))])
    client.wait_until_idle(collection, timeout=120)
    assert stack.cli("text", collection, "chat.png").stdout.splitlines() == said
    for text in ("gwendolyn xylophone", "xylophone"):
        (found,) = client.search(collection, text=text).results
        top = found.found[0].outline[0][1]
        assert found.fits
        assert found.region[1] < top < found.region[1] + 480
