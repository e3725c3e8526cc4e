"""The one comparison, against a plain model, and the order of the one walk."""

from contextlib import closing

from hypothesis import given, settings
from hypothesis import strategies as st

from lookalike.sources.changes import FOREIGN, REMOVED, STRAY, FolderComparison, HeldFile, Readers
from lookalike.sources.folders import FolderWalk, ListedFile

ids = st.lists(st.sampled_from("ab"), min_size=1, max_size=3).map("/".join)
# By id: a file's content, and its time.
folders = st.dictionaries(ids, st.tuples(st.sampled_from("xyz"), st.sampled_from("01")))


def compared(before, after, gaps=(), order=sorted, inodes=None, flags=None, existed=False):
    """The differences, how many files agree, and which were read."""
    read, inodes, flags = [], inodes or {}, flags or {}

    def digests(files):
        for source, file in files:
            read.append(file.id)
            yield source, file.id, after[file.id][0]

    def describe(names):
        return [HeldFile(1, before[name][0], inodes.get(name, "")) for name in names]

    files = [ListedFile(n, n, 1, "".join(after[n]), inodes.get(n, "")) for n in order(after)]
    held = [(name, "".join(before[name]), flags.get(name, "")) for name in sorted(before)]
    with closing(FolderComparison()) as comparison:
        comparison.add("", files, held, gaps)
        readers = Readers(describe, digests, lambda *_: existed)
        return list(comparison.differences(readers, verify=True)), comparison.unchanged, read


def kinds(before, after, **options):
    """Each difference's kind by id, or for a move the id that it left."""
    return {each.file.id: each.was or each.kind for each in compared(before, after, **options)[0]}


@settings(derandomize=True)
@given(folders, folders, st.sampled_from([sorted, list]))
def test_every_picture_is_paired_with_a_file_of_its_bytes_if_one_is_left(before, after, order):
    found, unchanged, read = compared(before, after, order=order)
    there = {each.file.id: each for each in found if each.kind not in ("deleted", "kept")}
    gone = {each.file.id for each in found} - there.keys()
    displaced = {each.file.id for each in found if each.kind == "deleted"} & there.keys()
    assert there.keys() <= after.keys()
    assert gone <= before.keys() - after.keys()
    stayed = [n for n in after if n not in there or there[n].kind == "unchanged"]
    moved = {each.was: name for name, each in there.items() if each.was}
    assert unchanged == len(stayed)
    assert len(moved) == sum(bool(each.was) for each in there.values())
    pairs = moved | {name: name for name in stayed}
    assert len(pairs) == len(moved) + len(stayed)
    assert all(before[old][0] == after[new][0] for old, new in pairs.items())
    assert displaced == before.keys() & set(moved.values()) - moved.keys()
    unsure = {each.was for each in found if not each.sure}
    assert gone == before.keys() - after.keys() - (pairs.keys() - unsure)
    unpaired = {after[name][0] for name in after.keys() - pairs.values()}
    assert not unpaired & {before[name][0] for name in before.keys() - pairs.keys()}
    assert not any(before.get(name) == after[name] for name in read)


def test_renumbered_files_are_paired_by_their_bytes():
    before, after = {"1": "x0", "2": "y0", "3": "z0"}, {"1": "w1", "2": "x1", "3": "y1", "4": "z1"}
    assert kinds(before, after) == {"1": "new", "2": "1", "3": "2", "4": "3"}


def test_a_file_that_is_renamed_and_edited_is_known_by_its_inode_unless_that_was_reused():
    before, after = {"a": "x0", "k": "k0"}, {"b": "y1", "k": "k0"}
    options = {"inodes": {"a": "7", "b": "7"}}
    assert kinds(before, after, existed=True, **options) == {"b": "a"}
    assert kinds(before, after, existed=False, **options) == {"a": "deleted", "b": "new"}


def test_a_removed_file_stays_out_under_any_name_and_frees_its_old_one():
    found = kinds({"a": "x0"}, {"a": "y1", "b": "x1", "c": "x1"}, flags={"a": REMOVED})
    assert found == {"a": "new", "b": "removed", "c": "removed"}


def test_a_folder_with_none_of_its_files_is_away_and_a_stray_does_not_bring_it_back():
    before = {"top/a": "a0", "top/disk/b": "b0", "top/disk/sub/c": "c0"}
    after = {"top/a": "a0", "top/disk/stray": "s0"}
    kept = {"top/disk/b": "kept", "top/disk/sub/c": "kept"}
    assert kinds(before, after) == kept | {"top/disk/stray": "new"}
    assert compared(before, after)[0][-1].flag == STRAY
    assert kinds(before | after, after, flags={"top/disk/stray": STRAY}) == kept
    back = kinds(before | after, before, flags={"top/disk/stray": STRAY})
    assert back == {"top/disk/stray": "deleted"}


def test_another_sources_picture_is_no_files_earlier_self():
    found = kinds({"a": "x0"}, {"a": "y1", "b": "x1"}, flags={"a": FOREIGN})
    assert found == {"a": "changed", "b": "new"}


def test_equal_files_that_moved_are_told_apart_by_their_names():
    before = dict.fromkeys(["old/a", "old/b", "old/c"], "x0")
    found, *_ = compared(before, dict.fromkeys(["new/0", "new/a", "new/b", "new/z"], "x1"))
    assert [each.was for each in found] == ["old/c", "old/a", "old/b", None]


def test_a_renamed_folders_files_are_not_read():
    inodes = {"old/a": "7", "new/a": "7"}
    (move,), _, read = compared({"old/a": "x0"}, {"new/a": "x0"}, {"old/"}, inodes=inodes)
    assert (move.was, move.sure, read) == ("old/a", True, [])


def test_a_copy_of_an_unmounted_file_does_not_displace_it():
    found, *_ = compared({"disk/a": "x0"}, {"copy/a": "x0"}, {"disk/"})
    assert [(each.kind, each.sure) for each in found] == [("kept", True), ("moved", False)]


def test_the_walk_lists_files_in_the_order_of_their_ids(tmp_path):
    names = ["a/1", "a b/1", "a.jpg", "a0", "e\u0301/1", "f", "Z"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    listed = [file.id for file in FolderWalk(lambda *_: None).files(str(tmp_path), "")]
    assert listed == ["Z", "a b/1", "a.jpg", "a/1", "a0", "f", "\u00e9/1"]


def test_an_inode_on_another_folders_disk_says_nothing():
    with closing(FolderComparison()) as comparison:
        comparison.add("one", [], [("one/a", "0", "")], ())
        comparison.add("two", [ListedFile("two/b", "b", 2, "1", "7")], [], ())
        readers = Readers(lambda _: [HeldFile(1, "x", "7")], lambda _: [], lambda *_: True)
        assert [each.kind for each in comparison.differences(readers, verify=True)] == [
            "deleted",
            "new",
        ]
