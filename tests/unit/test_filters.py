import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lookalike.api.errors import LookalikeError
from lookalike.api.values import number_term, term_number
from lookalike.fields.checks import check_filter
from lookalike.fields.column import BLOCK, Column
from lookalike.fields.conditions import compile_filter
from lookalike.fields.summaries import subfolders, summarize
from lookalike.fields.table import Block, Described, Table

METADATA = {
    "label": "cat",
    "title": "Große Eiche, Café",
    "cost": "5.00",
    "flag": "1",
    "country": "NO",
    "part": "12E3",
    "sizes": [1, 20],
    "size": {"width": 2},
    "year": "2019",
    "price": 12.5,
    "code": "00123",
    "sold": "TRUE",
    "tags": ["sea", "café"],
    "taken": "2019-06-30T18:00:00+02:00",
    "serial": "9007199254740993",
}


@pytest.mark.parametrize(
    ("conditions", "passes"),
    [
        ({}, True),
        ({"label": "cat"}, True),
        ({"label": "Cat"}, False),
        ({"label": ["dog", "cat"]}, True),
        ({"label": {"in": []}}, False),
        ({"label": {"not": "cat"}}, False),
        ({"label": {"not": ["dog", "fox"]}}, True),
        ({"label": "cat", "year": 2020}, False),
        ({"missing": None}, True),
        ({"missing": {"not": "x"}}, True),
        ({"missing": {"gte": 0}}, False),
        ({"year": 2019}, True),
        ({"year": {"gt": 999, "lte": "2019"}}, True),
        ({"price": "12.5"}, True),
        ({"price": {"lt": 12.5}}, False),
        ({"code": "00123"}, True),
        ({"code": 123}, False),
        ({"code": "123"}, False),
        ({"serial": 9007199254740992}, False),
        ({"sold": True}, True),
        ({"sold": 1}, False),
        ({"tags": "cafe\u0301"}, True),
        ({"tags": {"not": "sea"}}, False),
        ({"taken": {"gte": "2019-06-30", "lte": "2019-06-30"}}, True),
        ({"taken": {"gt": "2019-06-30"}}, False),
        ({"taken": {"lt": "2019-06-30T17:00:00Z"}}, True),
        ({"label": {"lt": "2019-06-30"}}, False),
        ({"cost": "5"}, True),
        ({"sold": "true"}, True),
        ({"sold": "yes"}, True),
        ({"flag": True}, True),
        ({"country": "NE"}, False),
        ({"part": 12000}, False),
        ({"taken": "2019-06-30"}, True),
        ({"taken": "2019-06-30T16:00:00Z"}, True),
        ({"taken": "2019-06-30T18:00:00Z"}, False),
        ({"sizes": {"gt": 1, "lt": 20}}, False),
        ({"size": None}, False),
        ({"title": {"contains": "GROSSE ei"}}, True),
        ({"title": {"contains": ["elm", "cafe\u0301"]}}, True),
        ({"title": {"not": {"contains": "eiche"}}}, False),
        ({"title": {"prefix": "Große"}}, True),
        ({"title": {"prefix": "Eiche"}}, False),
        ({"tags": {"contains": "ése"}}, False),
        ({"year": {"prefix": 20}}, True),
        ({"id": "trip/5.jpg"}, True),
        ({"id": {"prefix": "trip/"}}, True),
        ({"id": {"contains": ".JPG"}}, True),
        ({"id": None}, False),
        ({"any": [{"label": "dog"}, {"year": 2019}]}, True),
        ({"any": [{"label": "dog"}, {"year": 2019, "price": 1}]}, False),
        ({"all": [{"tags": "sea"}, {"tags": "café"}]}, True),
        ({"any": []}, False),
    ],
)
def test_a_filter_passes_what_meets_every_condition(conditions, passes):
    assert (
        Table.of([Described("trip/5.jpg", None, METADATA)]).passing(compile_filter(conditions))[0]
        == passes
    )


@pytest.mark.parametrize(
    "condition", [{}, {"near": 1}, {"gt": "soon"}, {"lt": None}, {"gte": True}, {"prefix": None}]
)
def test_a_condition_that_means_nothing_is_refused(condition):
    with pytest.raises(LookalikeError, match="'year'"):
        compile_filter({"year": condition})


def test_an_empty_alternative_is_refused_since_it_would_pass_everything():
    with pytest.raises(LookalikeError, match="none of them empty"):
        compile_filter({"any": [{"label": "cat"}, {}]})


NUMBERS = st.integers(-(10**30), 10**30) | st.floats(-1e300, 1e300)


@settings(derandomize=True, deadline=None)
@given(NUMBERS, NUMBERS)
def test_terms_sort_as_their_numbers_do(first, second):
    for other in (second, first + 1):
        assert (number_term(first) < number_term(other)) == (first < other)
    assert term_number(number_term(first)) == first


def table_of(**columns):
    rows = zip(*columns.values(), strict=True)
    fields = [dict(zip(columns, row, strict=True)) for row in rows]
    return Table.of([Described(f"{n}.jpg", None, each) for n, each in enumerate(fields)])


def warnings_of(table, conditions, strict=False):
    return check_filter(table, compile_filter(conditions), strict=strict)


@pytest.mark.parametrize(
    ("name", "likely"),
    [("Price", "price"), ("pirce", "price"), ("metadata.price", "price"), ("make", "file.make")],
)
def test_a_near_miss_of_a_name_is_refused_with_the_likely_one(name, likely):
    with pytest.raises(LookalikeError, match=f"Did you mean '{likely}'"):
        warnings_of(table_of(**{"price": [1], "file.make": ["Acme"]}), {name: {"not": 1}})


@pytest.mark.parametrize("name", ["place", "label", "file.taken"])
def test_another_unknown_field_is_named_and_stops_a_deletion(name):
    table, conditions = table_of(price=[1], labels=["a"]), {"any": [{name: 1}]}
    assert [(w.code, w.field) for w in warnings_of(table, conditions)] == [("unknown_field", name)]
    with pytest.raises(LookalikeError, match=name):
        warnings_of(table, conditions, strict=True)


@pytest.mark.parametrize(
    ("values", "bound", "example"),
    [
        (["1.200", "12,50"], 20, "12,50"),
        (["red", "red"], 20, "red"),
        (["2019-07-14"], 20.5, "2019-07-14"),
        (["2019-07-14", "2019-07-15", "43660"], 2019, "43660"),
        ([1024, 2048], "2019-01-01", "1024"),
        (["43660"], "2019-01-01", "43660"),
    ],
)
def test_a_range_over_what_it_cannot_read_is_refused_with_an_example(values, bound, example):
    with pytest.raises(LookalikeError, match=f"'worth'.*such as '{example}'"):
        warnings_of(table_of(worth=values), {"worth": {"lt": bound}})


def test_a_rare_unreadable_value_is_a_warning_and_a_placeholder_is_none():
    (warning,) = warnings_of(table_of(worth=[*range(50), "about 20"]), {"worth": {"lt": 5}})
    assert "'about 20'" in warning.message
    assert not warnings_of(table_of(worth=[1, "n/a"]), {"worth": {"lt": 5}})


def test_a_value_that_is_spelled_so_that_it_equals_none_is_named():
    (warning,) = warnings_of(table_of(day=["2019-07-14"]), {"day": "14.07.2019"})
    assert warning.code == "unread_values"


DATES = ["1931", "1950-06", "1950-07-14", "c. 1920", 1950, "1940s", "2008-12-31T23:30:00", "n/a"]


@pytest.mark.parametrize(
    ("condition", "passing"),
    [
        ("2008", [6]),
        (1950, [1, 2, 4]),
        (["1950-06", "1920"], [1, 3]),
        ("c. 1920", [3]),
        ({"lt": 1950}, [0, 3, 5]),
        ({"gt": "1950"}, [6]),
        ({"gte": 900, "lte": 1939}, [0, 3]),
        ({"gt": 1950, "lte": 9999}, [6]),
        ({"gte": "1920-01-01", "lte": "1931-12-31"}, [0, 3]),
        ({"gte": "1950-01", "lte": 2008}, [1, 2, 4, 6]),
        ({"gt": "1931-12", "lt": "2008-12-31T23:00"}, [1, 2, 4, 5]),
        ({"not": {"lte": 1950}}, [6, 7]),
    ],
)
def test_a_year_or_a_month_is_a_span_of_days(condition, passing):
    table, compiled = table_of(made=DATES), compile_filter({"made": condition})
    assert np.flatnonzero(table.passing(compiled)[: len(DATES)]).tolist() == passing
    assert not check_filter(table, compiled, strict=True)
    # A deletion asks about a few files at a time.
    assert [n for n, v in enumerate(DATES) if table_of(made=[v]).passing(compiled)[0]] == passing


def test_a_number_is_no_date_to_a_year():
    table = table_of(size=[20190714, 2019])
    for condition in (2019, {"lt": 2020}):
        assert table.passing(compile_filter({"size": condition}))[:2].tolist() == [False, True]
        assert not warnings_of(table, {"size": condition})


@pytest.mark.parametrize(
    ("values", "condition", "example"),
    [
        (DATES, {"not": {"gte": "1950-06-15"}}, "1950-06"),
        (DATES, {"lt": 1945}, "1940s"),
        (["1974", "1974-12", "1974-13"], "1974", "1974-12"),
    ],
)
def test_what_may_not_be_meant_is_named_and_stops_a_deletion(values, condition, example):
    (warning,) = warnings_of(table_of(x=values), {"x": condition})
    assert f"such as '{example}'" in warning.message
    with pytest.raises(LookalikeError, match=example):
        warnings_of(table_of(x=values), {"x": condition}, strict=True)


def test_a_letter_is_no_truth_value():
    table = table_of(x=["F", "T", "J", "true"])
    assert table.passing(compile_filter({"x": [True, False]}))[:4].tolist() == [0, 0, 0, 1]
    assert table.passing(compile_filter({"x": "Y"}))[:4].tolist() == [0, 0, 0, 1]


def test_numbers_are_equal_however_they_are_spelled_in_groups_and_deletions():
    table = table_of(price=["12.5", "12.50", "12.01", "12.010"])
    owners = table.owners("price")
    assert owners[0] == owners[1] != owners[2] == owners[3]
    assert not warnings_of(table, {"price": "12.5"}, strict=True)


def test_a_summary_counts_equal_values_as_one():
    table = table_of(price=["5.00", 5, "12.5", None], day=["2019-07-14T10:00", "2020-01-01"] * 2)
    price, day = summarize(table, "price", 1), summarize(table, "day", 5)
    assert (price.type, price.images, price.min, price.max) == ("number", 3, 5, 12.5)
    assert [(v.value, v.images) for v in price.values] == [("5", 2)]
    assert price.more_values
    assert (day.type, day.min, day.values[1].value) == ("date", "2019-07-14", "2020-01-01")
    owners = table.owners("price")[:4]
    assert owners[0] == owners[1]
    assert len(set(owners)) == 3


@pytest.mark.parametrize("seed", range(3))
def test_columns_and_notes_answer_as_the_files_do_whenever_they_are_folded(seed):
    rng, files, columns = random.Random(seed), {}, {}
    blocks = [Block() for _ in range(3)]
    for _ in range(25):
        for _ in range(rng.randrange(60)):
            number, place = rng.randrange(3), rng.randrange(100) * 661
            entry = number * BLOCK + place
            tags = rng.sample(["Oak", "ash", "öl", ""], rng.randrange(3))
            fields = {"n": rng.choice([None, rng.randrange(-200, 200)]), "tags": tags}
            name = f"{rng.choice(['', 'a/', 'a/b/', 'a b/', 'a/c/'])}{entry}"
            file = files[entry] = rng.choice([None, *[Described(name, None, fields)] * 3])
            blocks[number] = Block(blocks[number].stored, {**blocks[number].notes, place: file})
        number = rng.randrange(3)
        stored = dict(blocks[number].stored)
        for name, column in blocks[number].folded(columns):
            stored.pop(name, None)
            if column:
                stored[name] = key = str(len(columns))
                columns[key] = Column.load(column.dump())
                assert columns[key].counts.all()
        blocks[number] = Block(stored)
        table = Table(list(blocks), lambda keys: [columns[key] for key in keys])
        assert_answers(table, {entry: file for entry, file in files.items() if file}, rng)


def assert_answers(table, files, rng):
    some, after = rng.sample(range(-200, 200), 100), rng.choice([None, "a/b", "5"])
    for conditions, holds in [
        ({"n": {"gt": -50, "lte": 7}}, lambda n, tags: n is not None and -50 < n <= 7),
        ({"n": {"not": some}}, lambda n, tags: n not in some),
        ({"tags": {"contains": "Ö"}}, lambda n, tags: "öl" in tags),
        ({"any": [{"tags": None}, {"tags": ""}]}, lambda n, tags: not tags or "" in tags),
    ]:
        mask = table.passing(compile_filter(conditions))
        wanted = sorted(f.id for f in files.values() if holds(**f.fields))
        assert table.living(mask) == len(wanted)
        assert table.in_order(mask, after, 20) == [i for i in wanted if i > (after or "")][:20]
    folders = Counter(f.id[:4] for f in files.values() if f.id.count("/") == 2)
    assert subfolders(table, "a/", None, 10) == sorted(folders.items())
    assert subfolders(table, "a/", "a/b/", 10) == [f for f in folders.items() if f[0] == "a/c/"]
    tags = Counter(tag for file in files.values() for tag in file.fields["tags"])
    summary = summarize(table, "tags", 10)
    assert {v.value: v.images for v in (summary.values if summary else [])} == tags
    numbers = table.numbered("tags", ["x", "öl"], np.array([*files, 9 * BLOCK]))
    assert numbers.tolist() == [1 if "öl" in f.fields["tags"] else -1 for f in files.values()] + [
        -1
    ]
