"""A frame among recordings of one camera, and parts as the examples of a search."""

import uuid

import pytest

from lookalike import LookalikeError
from tests.media import several, strip, video, walker
from tests.pictures import encode, scene

SIZE = (240, 180)
DAYS = {f"day{n}.mp4": walker(scene(191, SIZE), scene(192 + n, (50, 70)), 40) for n in range(3)}
PAGES = [scene(seed, SIZE) for seed in (101, 102)]


@pytest.fixture(scope="module")
def name(client):
    files = {name: video(frames, rate=5) for name, frames in DAYS.items()}
    files["scan.tif"] = several(PAGES, "TIFF")
    files["tall.png"] = encode(strip([scene(seed, (300, 300)) for seed in range(4)]), "PNG")
    client.add(name := f"examples-{uuid.uuid4().hex[:8]}", files.items())
    client.wait_until_idle(name)
    return name


@pytest.mark.parametrize("day", DAYS)
def test_a_frame_finds_its_own_recording_before_others_of_the_same_camera(client, name, day):
    for number in (5, 13, 21, 29):
        (first,) = client.search(name, encode(DAYS[day][number]), limit=1).results
        assert (first.id, first.part.seconds) == (day, pytest.approx(number / 5, abs=0.3))


def test_a_file_stays_if_one_part_is_liked_and_another_unliked(client, name):
    first, second = ({"id": "scan.tif", "part": {"page": page}} for page in (1, 2))

    def pages(**examples):
        results = client.search(name, id="day0.mp4", mode="similar", **examples).results
        return [each.part.page for each in results if each.id == "scan.tif"]

    assert pages(like=[second], unlike=[first]) == [2]
    assert pages(like=[first], unlike=[first]) == pages(unlike=[first]) == []


def test_a_result_is_an_example_with_its_part(client, name):
    found = client.search(name, encode(PAGES[1])).results[0]
    spelt = {"id": "scan.tif", "part": {"page": 2}}
    one, other = (client.search(name, id="day0.mp4", like=[e]).results for e in (found, spelt))
    assert [(each.id, each.score) for each in one] == [(each.id, each.score) for each in other]


def test_a_wrong_example_is_refused_with_its_one_cause(client, name):
    def refusal(part):
        with pytest.raises(LookalikeError) as error:
            client.search(name, id="day0.mp4", like=[{"id": "tall.png", "part": part}])
        return error.value.message

    assert refusal({"seconds": -1}) == "like: Input should be greater than or equal to 0."
    assert "outside the picture, which is 300 x 1200" in refusal({"region": [0, 1200, 9, 9]})
    with pytest.raises(LookalikeError, match="outside the picture"):
        client.thumbnail(name, "tall.png", {"region": [300, 0, 9, 9]})
