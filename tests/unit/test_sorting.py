"""Sorted listings and distances, against plain Python."""

import math
import random

import numpy as np
import pytest

from lookalike import LookalikeError
from lookalike.fields.column import BLOCK
from lookalike.fields.conditions import compile_filter
from lookalike.fields.sorting import sorted_keys
from lookalike.fields.table import Block, Described, Table

NUMBERS, DATES = [-2, 0.5, "3", 10, 2**60 + 1], ["1999-12-31", "2019-06-29T10:00", "2019-06-30"]
TEXTS = ["ant", "Bee", "x" * 300 + "b", "x" * 300 + "a"]


def table_of(fields, edits=None):
    """Folded into the columns of two blocks, but for the `edits`."""
    blocks, columns = [], {}
    for number in range(2):

        def notes(files, number=number):
            own = [i for i in files if int(i) % 2 == number]
            return {int(i) * 7 % 101: Described(i, None, files[i]) for i in own}

        stored = {name: f"{number}{name}" for name, _ in Block(notes=notes(fields)).folded({})}
        columns |= {stored[name]: c for name, c in Block(notes=notes(fields)).folded({})}
        blocks.append(Block(stored, notes(edits or {})))
    return Table(blocks, lambda keys: [columns[key] for key in keys])


def page(table, sort, cursor, limit, conditions=None):
    return sorted_keys(table, table.passing(compile_filter(conditions)), sort, cursor, limit)


def listing(table, sort, limit, conditions=None, cursor=None):
    ids = []
    while keys := page(table, sort, cursor, limit, conditions):
        ids, cursor = [*ids, *(key.id for key in keys)], keys[-1].cursor
    return ids


def rank(value, step):
    if isinstance(value, list):
        return min(rank(each, step) for each in value)
    for kind, values in enumerate([NUMBERS, DATES, TEXTS]):
        if value in values:
            # The two long texts are equal as far as they count.
            return kind, step * min(values.index(value), 2 if values is TEXTS else 9)
    return 3, 0


@pytest.mark.parametrize("limit", [1, 7, 200])
@pytest.mark.parametrize("step", [1, -1])
def test_pages_follow_the_values_and_then_the_ids(step, limit):
    rng, values = random.Random(limit), [*NUMBERS, *DATES, *TEXTS]

    def fields():
        return {"v": rng.choice([*values, None, rng.sample(values, 2)]), "n": rng.randrange(4)}

    files = {f"{n:03}": fields() for n in range(90)}
    edits = {name: fields() for name in rng.sample(sorted(files), 20)}
    table, now = table_of(files, edits), files | edits
    expected = sorted((i for i in now if now[i]["n"]), key=lambda i: (rank(now[i]["v"], step), i))
    assert listing(table, "v" if step > 0 else "-v", limit, {"n": {"gt": 0}}) == expected
    assert listing(table, "-id", limit) == sorted(now, reverse=True)


@pytest.mark.parametrize(
    "values",
    [
        ["apple", "Émile", "Eve", "Łódź", "Ørsted", "Oslo", "Zebra", "вода", "Гора", "東京"],
        ["1920s", "1949-12-31T23:00:00", "1950", "1950-06", "1950-06-02", 2020, "undated"],
        [1919, "c. 1920", 1921],
        [5, 1950, 4000, "1949-01-01", "1950-06"],
    ],
    ids=["alphabet", "dates and spans", "years", "numbers"],
)
def test_values_are_in_the_order_that_a_person_expects(values):
    files = {f"{99 - n:03}": {"v": value} for n, value in enumerate(values)}
    assert listing(table_of(files), "v", 2) == list(files)


def test_the_latest_is_first_also_beside_a_year():
    files = {"1": {"v": "1950"}, "2": {"v": "2019-06-29T10:00:00"}, "3": {"v": ["x", "1950-06"]}}
    assert listing(table_of(files), "-v", 1) == ["2", "3", "1"]


def test_a_cursor_keeps_its_place_when_its_own_picture_is_edited():
    files = {f"{n:03}": {"v": n} for n in range(9)}
    cursor = page(table_of(files), "v", None, 4)[-1].cursor
    edited = table_of(files, {"003": {"v": -1}, "001": {}, "008": {"v": 3.5}})
    assert listing(edited, "v", 2, cursor=cursor) == ["008", "004", "005", "006", "007", "001"]


@pytest.mark.parametrize("cursor", ["a.jpg", "é", "____", "AAA="])
def test_a_cursor_of_another_listing_is_refused(cursor):
    with pytest.raises(LookalikeError, match="cursor"):
        page(table_of({"1": {"v": 1}}), "v", cursor, 1)


@pytest.mark.parametrize(("centre", "km"), [((10, 179), 3000), ((-89, 0), 4000), ((0, 0), 30_000)])
def test_near_passes_what_lies_within_the_distance(centre, km):
    def point(latitude, longitude):
        north, east = math.radians(latitude), math.radians(longitude)
        return np.array([math.cos(east), math.sin(east), math.tan(north)]) * math.cos(north)

    rng = random.Random(0)
    places = {f"{n:03}": (rng.uniform(-90, 90), rng.uniform(-180, 180)) for n in range(100)}
    files = {i: {"file.latitude": p[0], "file.longitude": p[1]} for i, p in places.items()}
    table = table_of(files | {"100": {}}, {i: files[i] for i in sorted(files)[::3]})
    near = {"near": {"latitude": centre[0], "longitude": centre[1], "km": km}}
    within = [i for i, p in places.items() if 6371 * math.acos(point(*p) @ point(*centre)) <= km]
    assert within
    assert table.in_order(table.passing(compile_filter(near)), None, BLOCK) == within


def test_near_needs_its_three_numbers_unless_it_is_a_field():
    with pytest.raises(LookalikeError, match="km"):
        compile_filter({"near": {"latitude": 1, "longitude": 2}})
    table = table_of({"1": {"near": "sea"}, "2": {}})
    assert listing(table, "id", 9, {"near": {"contains": "se"}}) == ["1"]
