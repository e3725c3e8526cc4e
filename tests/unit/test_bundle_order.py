"""Requests take effect in the order in which they were acknowledged."""

from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lookalike.schemas import DeletionRequest
from lookalike.storage.documents import Upload
from lookalike.storage.files.edits import Editor
from lookalike.storage.work.bundles import Bundle

KINDS = {
    "archive": Bundle(kind="archive"),
    "rows": Bundle(kind="rows"),
    "by id": Bundle(kind="deletion", selection=DeletionRequest(ids=["a"])),
    "by filter": Bundle(kind="deletion", selection=DeletionRequest(filter={"label": "a"})),
    "undo": Bundle(kind="undo"),
    "emptying": Bundle(kind="emptying"),
}


def numbered(kind, number, job=None, **more):
    return KINDS[kind].but(number=number, job=job or str(number), **more)


@pytest.mark.parametrize(
    ("kind", "awaited"),
    [
        ("archive", set()),
        ("emptying", set()),
        ("rows", KINDS.keys() - {"rows"}),
        ("undo", KINDS.keys() - {"rows"}),
        ("by id", {"archive", "undo", "emptying"}),
        ("by filter", {"archive", "rows", "undo", "emptying"}),
    ],
)
def test_what_a_bundle_waits_for(kind, awaited):
    bundle = numbered(kind, 5)
    assert {other for other in KINDS if bundle.waits_for(numbered(other, 4))} == awaited
    assert not any(bundle.waits_for(numbered(other, 6)) for other in KINDS)
    assert not bundle.waits_for(bundle)


def test_rows_wait_for_their_own_jobs_files_but_not_for_a_purge():
    assert numbered("rows", 1, "job").waits_for(numbered("archive", 2, "job"))
    assert not numbered("rows", 2).waits_for(numbered("by id", 1, is_purging=True))


def test_an_archive_within_an_import_has_the_imports_place():
    assert numbered("by id", 5).waits_for(numbered("archive", 9, origin=4))


@settings(derandomize=True)
@given(st.lists(st.tuples(st.sampled_from(list(KINDS)), st.booleans()), min_size=1, max_size=6))
def test_some_bundle_can_always_go_on(requests):
    """Only archives and rows share jobs."""
    queued = [
        numbered(kind, number, "upload" if shared and kind in ("archive", "rows") else None)
        for number, (kind, shared) in enumerate(requests, 1)
    ]
    while queued:
        free = [each for each in queued if not any(map(each.waits_for, queued))]
        queued.remove(free[-1])
    assert not queued


@pytest.mark.parametrize("order", list(permutations(range(4))))
def test_the_last_request_to_set_a_field_wins_in_whatever_order_they_are_carried_out(order):
    """Three manifests are queued, with the numbers 1 to 3. The fourth is an edit by hand."""
    requests = [{"a": 1, "b": 1, "c": 1, "d": 1}, {"b": 2, "c": None}, {"c": 3, "d": 3}, {"d": 1}]
    upload, unfinished = Upload(number=1, sent=0, job="", sha256="", bytes=0), {1, 2, 3}
    for place in order:
        number = place + 1
        barrier = max((each for each in unfinished if each < number), default=0)
        editor = Editor(1000, number if number in unfinished else 0, barrier)
        upload = editor.upload(upload, requests[place])
        unfinished.discard(number)
    assert upload.metadata == {"a": 1, "b": 2, "c": 3, "d": 1}
