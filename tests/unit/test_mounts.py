"""What a registered folder lets the service read."""

import os
import threading

import pytest

from lookalike import LookalikeError
from lookalike.service.settings import Settings
from lookalike.storage.documents import FolderRecord
from lookalike.storage.files import mounts


@pytest.fixture
def top(tmp_path):
    for name in ("nas/photos/a.jpg", "nas/other.jpg", "nas2/b.jpg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(b"content")
    return tmp_path.resolve()


def read(folder, path, roots):
    record = FolderRecord(name="f", location=str(folder), prefix="")
    try:
        with mounts.mount(Settings(source_roots=str(roots)), record).open(path) as file:
            return file.read(0, file.size)
    except LookalikeError as error:
        return error.message


def test_only_folders_under_the_roots_can_be_read(top):
    assert read(top / "nas/photos", "a.jpg", f"/none{os.pathsep}{top}/nas") == b"content"
    assert "SOURCE_ROOTS" in read(top / "nas2", "b.jpg", top / "nas")
    assert "SOURCE_ROOTS" in read(top / "nas/photos", "a.jpg", "")
    (top / "nas/link").symlink_to(top / "nas2")
    for folder in ("nas/link", "nas/../nas2"):
        assert "leads elsewhere" in read(top / folder, "b.jpg", top / "nas")


def test_no_path_leads_outside_its_folder_or_hangs(top):
    folder = top / "nas/photos"
    (folder / "link.jpg").symlink_to("../other.jpg")
    (folder / "up").symlink_to("..")
    os.mkfifo(folder / "pipe.jpg")
    paths = ["../other.jpg", f"{top}/nas/other.jpg", "link.jpg", "up/other.jpg", "pipe.jpg", ""]
    for path in paths:
        assert isinstance(read(folder, path, top), str), path


def test_a_disk_that_hangs_is_waited_for_once(top, monkeypatch):
    back, opening, calls = threading.Event(), mounts._open_beneath, []

    def hanging(*arguments):
        calls.append(threading.current_thread())
        back.wait()
        return opening(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(mounts, "_open_beneath", hanging)
        patch.setattr(mounts, "_ANSWER_SECONDS", 0.01)
        for _ in range(2):
            assert "does not answer" in read(top / "nas2", "b.jpg", top)
        back.set()
        mounts._hanging[str(top / "nas2")].join()
    assert len(calls) <= 1
    assert read(top / "nas2", "b.jpg", top) == b"content"
