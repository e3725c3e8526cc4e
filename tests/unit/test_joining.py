"""Which picture a manifest's row belongs to."""

from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lookalike.sources.joining import join
from lookalike.storage.adding.kept_rows import join_rows


def joined(names, files, stored=()):
    targets = join(names, files, stored)

    def those(joins):
        return {name: target.id for name, target in targets.items() if target.joins == joins}

    return SimpleNamespace(
        files=those("file"),
        stored=those("stored"),
        ambiguous=those("ambiguous"),
        unmatched=list(those("nothing")),
    )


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
    ids = [*found.files.values(), *found.stored.values()]
    assert len(set(ids)) == len(ids)
    assert all(found.files[name] == name for name in names & files)


@settings(derandomize=True)
@given(st.sets(paths | paths.map("/mnt/{}".format)), st.sets(paths))
def test_setting_aside_the_rows_that_give_an_id_changes_no_outcome(names, files):
    target_of = join_rows(lambda: names, files, None)
    assert {name: target_of(name) for name in names} == join(names, files, ())
