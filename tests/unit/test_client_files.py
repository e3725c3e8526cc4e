"""How files get their ids, and what may be pruned."""

import hashlib
import os
import shutil
import socket
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookalike.client.files import Walk
from lookalike.client.known_folders import KnownFolders
from lookalike.client.survey import Held, survey
from lookalike.client.uploading import BATCH_BYTES, BATCH_FILES, JobLine, batches, make_items
from lookalike.sources.changes import HeldFile


def write(root: Path, *names: str) -> Path:
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(os.fsencode(root / name))
    return root


def pack(path: Path, *names: str) -> Path:
    with zipfile.ZipFile(path, "w") as archive:
        for name in names:
            archive.writestr(name, name)
    return path


def outcomes(*pictures) -> dict[str, str]:
    items = make_items(Walk(pictures), {})
    return {
        item.id: item.declared.skipped or getattr(item.declared.error, "code", "sent")
        for item in items
    }


def test_an_id_starts_at_the_folder_that_was_given(tmp_path, monkeypatch):
    write(tmp_path, "trips/2019/IMG_1.jpg", "trips/2019/rome/IMG_2.jpg")
    expected = ["2019/IMG_1.jpg", "2019/rome/IMG_2.jpg"]
    assert list(outcomes(tmp_path / "trips/2019")) == expected
    assert list(outcomes(tmp_path / "trips/2019/rome/..")) == expected
    assert list(outcomes(tmp_path / "trips/2019/IMG_1.jpg")) == ["IMG_1.jpg"]
    monkeypatch.chdir(tmp_path / "trips/2019")
    assert list(outcomes(".")) == expected


def test_a_source_tells_folders_apart_without_naming_them(tmp_path):
    write(tmp_path, "anna/2019/a.jpg", "ben/2019/a.jpg")
    anna, ben, again = Walk(tmp_path / name / "2019" for name in ("anna", "ben", "ben/../anna"))
    assert anna.source == again.source != ben.source
    assert "anna" not in anna.source


def test_every_odd_file_is_accounted_for(tmp_path):
    folder = write(tmp_path / "f", "a.jpg", ".DS_Store", "cafe\u0301.jpg", "line\nbreak.jpg")
    write(folder, os.fsdecode(b"caf\xe9.jpg"))
    (folder / "broken.jpg").symlink_to("nowhere")
    (folder / "loop").symlink_to(".")
    (folder / "parent").symlink_to("..")
    (folder / "self").symlink_to("self")
    (folder / "link.jpg").symlink_to("a.jpg")
    os.mkfifo(folder / "pipe.jpg")
    assert outcomes(folder) == {
        "f/.DS_Store": "system file",
        "f/a.jpg": "sent",
        "f/broken.jpg": "unreadable_file",
        "f/caf\\xe9.jpg": "sent",
        "f/caf\u00e9.jpg": "sent",
        "f/line\nbreak.jpg": "invalid_id",
        "f/link.jpg": "link to a file that is added too",
        "f/loop": "link to a folder that holds it",
        "f/parent": "link to a folder that holds it",
        "f/pipe.jpg": "pipe, socket or device",
        "f/self": "unreadable_file",
    }


def test_a_file_over_the_limit_fails_without_being_read(tmp_path, monkeypatch):
    monkeypatch.setenv("LOOKALIKE_MAX_FILE_BYTES", "4")
    assert outcomes(write(tmp_path, "a.jpg") / "a.jpg") == {"a.jpg": "too_large"}


def test_two_different_files_never_share_an_id(tmp_path):
    write(tmp_path, "anna/a.jpg", "ben/a.jpg")
    shutil.copytree(tmp_path / "anna", tmp_path / "copy")
    assert outcomes(*(tmp_path / name / "a.jpg" for name in ("anna", "ben", "copy"))) == {
        "a.jpg": "sent",
        f"{tmp_path}/ben/a.jpg": "duplicate_id",
        f"{tmp_path}/copy/a.jpg": "same id and bytes as an earlier file",
    }


def test_an_archive_in_a_folder_is_one_more_folder(tmp_path):
    folder = write(tmp_path / "f", "a.jpg")
    archive = pack(folder / "old.zip", "x/b.jpg")
    (folder / "cut.zip").write_bytes(archive.read_bytes()[:40])
    assert outcomes(archive) == {"x/b.jpg": "sent"}
    assert outcomes(folder) == {
        "f/a.jpg": "sent",
        "f/cut.zip": "damaged_archive",
        "f/old.zip/x/b.jpg": "sent",
    }


def test_a_large_file_is_hashed_and_sent_from_disk(tmp_path, monkeypatch):
    monkeypatch.setattr("lookalike.client.files._MOST_IN_MEMORY", 2)
    folder = write(tmp_path / "f", "a.jpg")
    pack(folder / "b.zip", "c.jpg")
    items = list(make_items(Walk([folder]), {}))
    for item, data in zip(items, [(folder / "a.jpg").read_bytes(), b"c.jpg"], strict=True):
        with item.content as file:
            file.seek(0)
            assert (file.read(), item.declared.sha256) == (data, hashlib.sha256(data).hexdigest())


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 2 * BATCH_BYTES))), st.integers(0, 600)
)
def test_batches_are_bounded_and_of_one_source(files, small):
    items = [JobLine("id", source, size=size) for source, size in files] + [JobLine("id")] * small
    made = list(batches(items))
    assert [item for batch in made for item in batch] == items
    for batch in made:
        assert len({item.source for item in batch}) == 1
        assert len(batch) <= BATCH_FILES
        assert len(batch) == 1 or sum(item.size for item in batch) <= BATCH_BYTES


def held_after_adding(*pictures):
    """What a collection would hold, as far as the client asks."""
    images = []
    for entry in Walk(pictures):
        with entry.open() as file:
            sha256 = hashlib.sha256(file.read()).hexdigest()
        known = {"id": entry.id, "source": entry.source, "bytes": entry.size}
        images.append(SimpleNamespace(sha256=sha256, **known))
    return images


def knowing(images, **options):
    names = {image.id.partition("/")[0] for image in images}
    return KnownFolders(names, lambda p: [i for i in images if i.id.startswith(p)], **options)


@pytest.fixture
def changes(tmp_path):
    """The kind of each difference between the folder `f` and what adding it had stored."""
    write(tmp_path, "f/a.jpg", "f/b.jpg", "f/disk/c.jpg")
    pack(tmp_path / "f/old.zip", "e.jpg")
    held = {i.id: Held(HeldFile(i.bytes, i.sha256), "") for i in held_after_adding(tmp_path / "f")}
    return lambda: {
        each.file.id: each.was or each.kind
        for each in survey([tmp_path / "f"]).plan(held, prune=False, verify=True).differences
    }


def test_new_changed_moved_and_deleted_files_are_told_apart(tmp_path, changes):
    assert changes() == {}
    (tmp_path / "f/a.jpg").write_bytes((tmp_path / "f/a.jpg").read_bytes()[::-1])
    (tmp_path / "f/b.jpg").unlink()
    (tmp_path / "f/disk").rename(tmp_path / "f/drive")
    (tmp_path / "f/old.zip").rename(tmp_path / "f/older.zip")
    write(tmp_path, "f/n.jpg")
    assert changes() == {
        "f/a.jpg": "changed",
        "f/b.jpg": "deleted",
        "f/drive/c.jpg": "f/disk/c.jpg",
        "f/n.jpg": "new",
        "f/older.zip/e.jpg": "f/old.zip/e.jpg",
    }


def test_an_empty_folder_may_be_an_unmounted_disk(tmp_path, changes):
    (tmp_path / "f/disk/c.jpg").unlink()
    assert changes() == {"f/disk/c.jpg": "kept"}
    shutil.rmtree(tmp_path / "f")
    write(tmp_path, "f/mount/.DS_Store", "f/README.txt")
    assert set(changes().values()) == {"kept"}


def test_nothing_is_gone_behind_a_broken_link_or_in_a_damaged_archive(tmp_path, changes):
    shutil.rmtree(tmp_path / "f/disk")
    (tmp_path / "f/disk").symlink_to("unplugged")
    (tmp_path / "f/old.zip").write_bytes(b"")
    assert changes() == {"f/disk/c.jpg": "kept", "f/old.zip": "new", "f/old.zip/e.jpg": "kept"}


def test_nothing_is_gone_from_an_unreadable_folder(tmp_path, changes, monkeypatch):
    opening = os.open

    def refusing(folder, flags):  # Permissions would not stop a test that runs as root.
        if folder.endswith("disk"):
            raise PermissionError(13, "Permission denied")
        return opening(folder, flags)

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", refusing)
        assert changes() == {"f/disk/c.jpg": "kept"}
        (failed,) = survey([tmp_path / "f"]).failed
    assert str(failed.error) == "It cannot be read: Permission denied."


def test_folders_that_link_to_each_other_give_each_file_once(tmp_path):
    write(tmp_path, "top/a/1.jpg", "top/b/2.jpg")
    (tmp_path / "top/a/to-b").symlink_to("../b")
    (tmp_path / "top/b/to-a").symlink_to("../a")
    assert survey([tmp_path / "top"]).ids == {"top/a/1.jpg", "top/b/2.jpg"}
    assert survey([tmp_path / "top/a", tmp_path / "top/b"]).ids == {"a/1.jpg", "b/2.jpg"}
    assert survey([tmp_path / "top/a"]).ids == {"a/1.jpg", "a/to-b/2.jpg"}


def test_a_picture_keeps_its_id_whichever_folder_it_comes_with(tmp_path):
    trips = write(tmp_path, "trips/2019/a.jpg", "trips/2020/b.jpg") / "trips"
    parent_first = knowing(held_after_adding(trips))
    assert survey([trips / "2019"], parent_first).ids == {"trips/2019/a.jpg"}
    assert survey([trips / "2019/a.jpg"], parent_first).ids == {"trips/2019/a.jpg"}
    child_first = knowing(held_after_adding(trips / "2019"))
    assert survey([trips], child_first).ids == {"2019/a.jpg", "trips/2020/b.jpg"}


def test_a_folder_is_known_again_by_its_files_on_another_host_or_path(tmp_path, monkeypatch):
    folder = write(tmp_path, "nas/f/a.jpg", "nas/f/b.jpg") / "nas/f"
    images = held_after_adding(folder)
    source = images[0].source
    monkeypatch.setattr(socket, "gethostname", lambda: "a-new-container")
    assert knowing(images).place(folder) == ("f", source)
    (tmp_path / "nas").rename(tmp_path / "nas2")
    assert knowing(images).former_sources(tmp_path / "nas2/f") == []
    assert knowing(images, replace=True).former_sources(tmp_path / "nas2/f") == [source]
    write(tmp_path, "nas/f/somebody-elses.jpg")
    assert knowing(images).place(folder)[1] != source
    assert knowing(images, replace=True).former_sources(folder) == []
