"""Cutting, paging and grouping the list of results."""

import csv
import json

import pytest

from tests.api import Api, code, picture
from tests.pictures import encode, scene

CROWD, SIZE = 24, (240, 180)


@pytest.fixture(scope="module")
def api(stack):
    """More crops of one picture than the first round verifies, among other pictures."""
    whole = scene(100, SIZE)
    files = {f"{n}.jpg": encode(whole.crop((n, n, 200 + n, 150 + n))) for n in range(CROWD)}
    files |= {f"{n}.jpg": picture(n, (120, 90)) for n in range(CROWD, 44)}
    rows = [f"{n}.jpg,{n % 4}{'.0' * (n % 3 == 0)}" for n in range(42)]
    with Api(stack, "paged") as connected:
        connected.add(files, "\n".join(["id,product", *rows]).encode())
        connected.idle()
        yield connected


def results(api, **fields):
    answer = api.search(timeout_ms=50_000, **fields)
    return [(each["id"], each["score"], each["verdict"]) for each in answer["results"]]


@pytest.mark.parametrize("mode", ["auto", "match", "similar", "tfidf", "objects"])
def test_limit_offset_and_min_score_only_cut_one_list(api, mode):
    whole = results(api, id="12.jpg", mode=mode, limit=50)
    assert len(whole) > 20
    assert results(api, id="12.jpg", mode=mode, limit=3) == whole[:3]
    assert results(api, id="12.jpg", mode=mode, limit=10, offset=15) == whole[15:25]
    least = whole[5][1]
    assert results(api, id="12.jpg", mode=mode, limit=50, min_score=least) == [
        result for result in whole if result[1] >= least
    ]


@pytest.mark.parametrize("mode", ["auto", "tfidf"])
def test_group_by_gives_each_value_once_and_pictures_without_one_stand_alone(api, mode):
    def group(image_id):
        number = int(image_id.removesuffix(".jpg"))
        return number % 4 if number < 42 else number

    every = api.found(id="12.jpg", mode=mode, limit=50)
    grouped = api.found(id="12.jpg", mode=mode, group_by="product")
    assert sorted(map(group, grouped)) == sorted(set(map(group, every)))
    if mode == "tfidf":
        firsts = {group(image_id): image_id for image_id in reversed(every)}
        assert set(grouped) == set(firsts.values())


def test_a_mistaken_group_or_a_page_past_the_end_is_refused(api):
    def refusal(**fields):
        return code(api.post("search", json={"id": "1.jpg", **fields}))

    assert refusal(group_by="prodcut") == (400, "unknown_field")
    assert refusal(offset=990, limit=11) == (400, "invalid_request")
    assert api.search(id="1.jpg", group_by="seller")["warnings"][0]["field"] == "seller"


def test_the_command_line_pages_groups_and_passes_on_warnings(api, stack):
    conditions = json.dumps({"colour": {"not": "red"}})
    options = ("--group-by", "product", "--offset", 4, "--min-score", 0, "--filter", conditions)
    done = stack.cli("search", api.name, "--id", "12.jpg", "--csv", *options)
    assert [line.split(",")[1] for line in done.stdout.splitlines()] == ["rank", "5", "6"]
    assert "Warning: No picture has the field 'colour'." in done.stderr
    done = stack.cli("search", api.name, "--id", "12.jpg", "--csv", "--group-by", "product")
    products = {row["product"] for row in csv.DictReader(done.stdout.splitlines())}
    assert {float(each) for each in products - {""}} == {0, 1, 2, 3}


def test_the_predicted_group_is_in_the_csv(api, stack):
    done = stack.cli("search", api.name, "--id", "12.jpg", "--csv", "--mode", "objects")
    row, group = (
        next(csv.DictReader(done.stdout.splitlines())),
        api.search(id="12.jpg", mode="objects")["group"],
    )
    assert (row["group"], float(row["confidence"])) == (group["name"], group["confidence"])
