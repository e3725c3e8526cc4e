"""The one comparison, against a plain model, and the order of the one walk."""

from contextlib import closing

from hypothesis import given, settings
from hypothesis import strategies as st

from lookalike.sources.changes import FolderComparison, HeldFile
from lookalike.sources.folders import FolderWalk, ListedFile

ids = st.lists(st.sampled_from("ab"), min_size=1, max_size=3).map("/".join)
# By id: a file's content, and its time.
folders = st.dictionaries(ids, st.tuples(st.sampled_from("xyz"), st.sampled_from("01")))


def compared(before, after, gaps=(), order=sorted, inodes=None):
    """The differences, how many files agree, and which were read."""
    read, inodes = [], inodes or {}

    def digests(files):
        for source, file in files:
            read.append(file.id)
            yield source, file.id, after[file.id][0]

    def describe(names):
        return [HeldFile(1, before[name][0], inodes.get(name, "")) for name in names]

    files = [ListedFile(n, n, 1, "".join(after[n]), inodes.get(n, "")) for n in order(after)]
    with closing(FolderComparison()) as comparison:
        comparison.add("", files, [(name, "".join(before[name])) for name in sorted(before)], gaps)
        found = list(comparison.differences(describe, digests, verify=True))
        return found, comparison.unchanged, read


@settings(derandomize=True)
@given(folders, folders, st.sampled_from([sorted, list]))
def test_the_differences_turn_what_is_held_into_what_is_there(before, after, order):
    found, unchanged, read = compared(before, after, order=order)
    held = {name: content for name, (content, _) in before.items()}
    for each in found:
        name = each.file.id
        assert (name in before) == (each.kind in ("changed", "deleted"))
        if each.kind == "deleted":
            del held[name]
        else:
            assert held.get(name) != after[name][0]
            held[name] = held.pop(each.was) if each.was else after[name][0]
    assert held == {name: content for name, (content, _) in after.items()}
    assert unchanged == len(after) - sum(each.kind != "deleted" for each in found)
    assert not any(before.get(name) == after[name] for name in read)
    deleted = {before[each.file.id][0] for each in found if each.kind == "deleted"}
    assert not deleted & {after[each.file.id][0] for each in found if each.kind == "new"}


def test_equal_files_that_moved_are_told_apart_by_their_names():
    before = dict.fromkeys(["old/a", "old/b", "old/c"], "x0")
    found, *_ = compared(before, dict.fromkeys(["new/0", "new/a", "new/b", "new/z"], "x0"))
    assert [each.was for each in found] == ["old/c", "old/a", "old/b", None]


def test_a_renamed_folders_files_are_not_read():
    inodes = {"old/a": "7", "new/a": "7"}
    (move,), _, read = compared({"old/a": "x0"}, {"new/a": "x0"}, {"old/"}, inodes=inodes)
    assert (move.was, move.sure, read) == ("old/a", True, [])


def test_a_copy_of_an_unmounted_file_does_not_displace_it():
    found, *_ = compared({"disk/a": "x0"}, {"copy/a": "x0"}, {"disk/"})
    assert [(each.kind, each.sure) for each in found] == [("moved", False), ("kept", True)]


def test_the_walk_lists_files_in_the_order_of_their_ids(tmp_path):
    names = ["a/1", "a b/1", "a.jpg", "a0", "e\u0301/1", "f", "Z"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    listed = [file.id for file in FolderWalk(lambda *_: None).files(str(tmp_path), "")]
    assert listed == ["Z", "a b/1", "a.jpg", "a/1", "a0", "f", "\u00e9/1"]
