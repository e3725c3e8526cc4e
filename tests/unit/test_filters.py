import pytest

from lookalike.api.errors import LookalikeError
from lookalike.api.filters import compile_filter

METADATA = {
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
    ],
)
def test_a_filter_passes_what_meets_every_condition(conditions, passes):
    assert compile_filter(conditions)("cat", METADATA) is passes


@pytest.mark.parametrize(
    "condition", [{}, {"near": 1}, {"gt": "soon"}, {"lt": None}, {"gte": True}]
)
def test_a_condition_that_means_nothing_is_refused(condition):
    with pytest.raises(LookalikeError, match="'year'"):
        compile_filter({"year": condition})
