"""A column of a spreadsheet, in the ways in which people write it."""

import csv
import io
import random
from datetime import date, timedelta
from decimal import Decimal

import pytest
from babel.dates import format_date
from babel.numbers import format_currency, format_decimal

from lookalike.api.errors import LookalikeError
from lookalike.sources.manifests import read_manifest

LOCALES = ["en_US", "en_GB", "en_IN", "de_DE", "de_CH", "fr_FR", "es_ES", "it_IT", "nl_NL", "pt_BR"]


def rows(cells, locale=None):
    file = io.StringIO()
    csv.writer(file).writerows([("id", "value"), *enumerate(cells)])
    found = read_manifest(io.BytesIO(file.getvalue().encode()), "m.csv", locale=locale)
    return [row.fields for row in found]


def read(cells, locale=None):
    return [fields["value"] for fields in rows(cells, locale)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1.200|12,50|7", "1200|12.50|7"),
        ("1,200|12.5|-1,200,000", "1200|12.5|-1200000"),
        ("1.200|0.125", "1.200|0.125"),
        ("1 200,50|1\u00a0200|,5", "1200.50|1200|0.5"),
        ("\uff11\uff12\uff0e\uff15|\u22123", "12.5|-3"),
        ("(1,200.00)|-$5.00|$-7", "-1200.00|-5.00|-7"),
        ("12,- €|1,5E+03|n/a|ca. 3,5|4", "12|1.5E+03|n/a|ca. 3,5|4"),
        (
            "14.07.1950|06.1950|1950/51|23.04.1925|1931",
            "1950-07-14|06.1950|1950/51|1925-04-23|1931",
        ),
        ("1950-07-14|June 1950|Jun-50|Jun-12", "1950-07-14|1950-06|1950-06|Jun-12"),
        ("03/04/2019|14/7/19", "2019-04-03|2019-07-14"),
        ("03/04/2019 2:30 PM|7/14/1965 12:00 am", "2019-03-04T14:30:00|1965-07-14T00:00:00"),
        ("03.04.2019 9:05|2019-07-14", "2019-04-03T09:05:00|2019-07-14"),
        ("2019/7/4|2019:07:14 10:00:00|2019年7月4日", "2019-07-04|2019-07-14T10:00:00|2019-07-04"),
        ("14-Jul-19|Sunday, July 14th, 2019|1. März 1965", "2019-07-14|2019-07-14|1965-03-01"),
        ("14.07.19|10.11.12|01.02.20", "2019-07-14|2012-11-10|2020-02-01"),
        ("1974. 12. 1.|1974.12.2 9:00", "1974-12-01|1974-12-02T09:00:00"),
        ("1931|1932|1950-06|c. 1920|14.07.1950", "1931|1932|1950-06|c. 1920|1950-07-14"),
        ("Y|N", "true|false"),
        ("250 000|320 500|123 456", "250000|320500|123456"),
        ("WAHR|FALSCH", "true|false"),
        ("Ja|nein|-", "true|false|-"),
    ],
)
def test_a_column_in_any_one_spelling_is_read_without_a_locale(cells, expected):
    assert read(cells.split("|")) == expected.split("|")


@pytest.mark.parametrize(
    "cells",
    [
        "00123|1.200|7",
        "38,40|38,40,42|36",
        "1.2.10|1.200|10.11.12",
        "192.168.100.200|10.0.0.1",
        "+49 301 234 567|+33 612 345 678",
        "5D|6D|32L",
        "2 kg|300 g",
        "3 Musketeers",
        "Red|Blue|Green|1.200",
        "PEN100|PEN200",
        "(2019)|(2020)",
        "10:11:12|09:30:00",
        "ja|ja",
        "1974.12.1|1974.12.2",
        "1974.12.10|1974.01.11|1975/3/2",
        "1974-12-1|1974:12:2",
        "10.11.12|12.10.14",
        "20-10-10|15-5-10",
        "612 345 678|699 123 456",
        "123.456.789|987.654.321",
        "(1.5)|(2.0)",
        "14-15 July|July 3-10",
        "14 July 1920?|[2 May 1921]",
        "M|F",
        "faux",
        "2019-07-14 10:00|12.50|TRUE",
    ],
)
def test_what_only_looks_like_numbers_dates_or_truth_values_stays_as_it_is(cells):
    assert read(cells.split("|")) == cells.split("|")


def test_a_columns_one_unit_is_kept_in_a_field_of_its_own():
    assert rows(["12,50 €", "", "7"]) == [
        {"value": "12.50", "value_unit": "€"},
        {"value": None, "value_unit": None},
        {"value": "7", "value_unit": "€"},
    ]


def test_a_locale_settles_what_is_ambiguous_and_gives_way_to_what_is_not():
    assert read(["1.200"], "de") + read(["1.200"], "en") == ["1200", "1.200"]
    assert read(["03/04/2019"], "en-GB") + read(["03/04/2019"], "en") == [
        "2019-04-03",
        "2019-03-04",
    ]
    assert read(["48.137", "11.5754", "9.99"], "de") == ["48.137", "11.5754", "9.99"]
    assert read(["1974.12.1"], "ja") + read(["1974.12.1"], "de") == ["1974-12-01", "1974.12.1"]
    assert read(["10.11.12"], "de") == ["2012-11-10"]
    with pytest.raises(LookalikeError, match="not a locale"):
        read(["1"], "german")


@pytest.mark.parametrize(
    ("cell", "locale", "expected"),
    [
        ("2019-7-14", "en-US", "2019-07-14"),
        ("2019.07.14", "de", "2019-07-14"),
        ("125 450", "fr", "125450"),
        ("123.456.789", "de", "123456789"),
    ],
)
def test_what_may_be_a_code_is_read_only_with_a_locale(cell, locale, expected):
    assert read([cell]) + read([cell], locale) == [cell, expected]


@pytest.mark.parametrize("locale", [None, "de", "en-US"])
def test_inventory_numbers_stay_though_some_look_like_dates(locale):
    cells = [f"1974.12.{number}" for number in range(1, 32)]
    assert read(cells, locale) == cells


@pytest.mark.parametrize("locale", LOCALES)
def test_what_a_locale_writes_is_read_back_with_or_without_naming_it(locale):
    rng = random.Random(locale)
    numbers = [
        Decimal(rng.randrange(-(10**n), 10**n)) / 10 ** rng.randrange(3) for n in range(10)
    ] * 2
    days = [date(1990, 1, 1) + timedelta(rng.randrange(15_000)) for _ in range(20)]
    for given in (locale, None):
        cells = [format_decimal(number, locale=locale) for number in numbers]
        assert list(map(Decimal, read(cells, given))) == numbers
        cells = [format_currency(abs(number), "EUR", locale=locale) for number in numbers]
        assert list(map(Decimal, read(cells, given))) == list(map(abs, numbers))
        for width in ("short", "medium", "long", "full"):
            cells = [format_date(day, width, locale=locale) for day in days]
            assert read(cells, given) == list(map(str, days))
