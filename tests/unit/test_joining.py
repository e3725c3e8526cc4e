"""Which picture a manifest's row belongs to."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lookalike.sources.joining import join


def joined(names, files, stored=()):
    return join({name: {} for name in names}, files, stored)


def test_rows_join_by_the_end_of_an_id_where_that_is_unambiguous():
    names = ["a.jpg", "x\\b.jpg", "c.jpg", "f/y/c.jpg", "old.jpg", "none.jpg", "bc.jpg"]
    files = ["f/a.jpg", "f/x/b.jpg", "f/x/c.jpg", "f/y/c.jpg", "f/abc.jpg"]
    found = joined(names, files, ["g/old.jpg", "g/a.jpg"])
    assert found.files == {"a.jpg": "f/a.jpg", "x\\b.jpg": "f/x/b.jpg", "f/y/c.jpg": "f/y/c.jpg"}
    assert found.stored == {"old.jpg": "g/old.jpg"}
    assert list(found.ambiguous) == ["c.jpg"]
    assert found.unmatched == ["none.jpg", "bc.jpg"]


@pytest.mark.parametrize(
    "name",
    [
        "Z:\\Archive\\2008\\IMG_1.jpg",
        "/mnt/archive/2008/img_1.JPG",
        "..\\2008\\IMG_1.jpg",
        "https://example.org/2008/IMG_1.jpg",
    ],
)
def test_a_row_joins_through_backslashes_leading_folders_and_letter_case(name):
    for top in ("", "copied/"):
        files = [f"{top}2008/IMG_1.jpg", f"{top}2009/IMG_1.jpg"]
        assert joined([name], files).files == {name: files[0]}


def test_a_catalogue_of_copied_folders_also_joins_them_once_they_are_stored():
    names, stored = ["Z:/Bilder/1/a.jpg", "Z:/Bilder/2/a.jpg"], ["photos/1/a.jpg", "photos/2/a.jpg"]
    assert joined(names, [], stored).stored == dict(zip(names, stored, strict=True))
    assert joined(["Z:/3/a.jpg"], [], stored[:1]).unmatched == ["Z:/3/a.jpg"]


def test_the_picture_that_shares_most_of_the_path_wins_and_then_the_same_case():
    assert joined(["a/b.jpg"], ["b.jpg"], ["a/b.jpg"]).stored == {"a/b.jpg": "a/b.jpg"}
    assert joined(["b.jpg"], ["f/B.jpg", "f/b.jpg"]).files == {"b.jpg": "f/b.jpg"}
    assert list(joined(["b.JPG"], ["f/B.jpg", "f/b.jpg"]).ambiguous) == ["b.JPG"]


def test_a_row_does_not_join_a_file_of_its_name_in_another_folder():
    assert joined(["2008/a.jpg"], ["2009/a.jpg"]).unmatched == ["2008/a.jpg"]
    names = ["Z:/2008/a.jpg", "Z:/2009/b.jpg"]
    assert joined(names, ["2009/a.jpg", "2009/b.jpg"]).unmatched == names[:1]


paths = st.lists(st.sampled_from("abA"), min_size=1, max_size=3).map("/".join)


@settings(derandomize=True)
@given(st.sets(paths), st.sets(paths), st.sets(paths))
def test_every_row_has_one_outcome_and_no_picture_has_two_rows(names, files, stored):
    found = joined(names, files, stored)
    placed = [*found.files, *found.stored, *found.ambiguous, *found.unmatched]
    assert sorted(placed) == sorted(names)
    assert len(found.fields_by_id()) == len(names) - len(found.ambiguous)
    assert all(found.files[name] == name for name in names & files)
