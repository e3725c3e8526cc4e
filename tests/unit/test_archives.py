import gzip
import io
import random
import stat
import struct
import tarfile
import tracemalloc
import zipfile

import pytest

from lookalike.api.errors import LookalikeError
from lookalike.sources.archives import is_archive, read_archive

KINDS = ["zip", "tar", "tar.gz", "tar.bz2", "tar.xz"]
LIMITS = {"max_entries": 100, "max_unpacked_bytes": 10**8, "max_file_bytes": 10**8}
NOISE = random.Random(0).randbytes(3000)


def pack(kind, entries):
    """An archive of (name or header, content) pairs."""
    file = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in entries:
                archive.writestr(name, content)
        return file.getvalue()
    with tarfile.open(fileobj=file, mode="w:" + kind[4:]) as archive:
        for name, content in entries:
            info = tarfile.TarInfo(name) if isinstance(name, str) else name
            info.size = len(content)
            if info.name.endswith("/"):
                info.type = tarfile.DIRTYPE
            archive.addfile(info, io.BytesIO(content))
    return file.getvalue()


def outcome(member):
    assert [member.file, member.error, member.skipped].count(None) == 2
    if member.file is None:
        return member.skipped or member.error.code
    try:
        return member.file.read()
    except LookalikeError as error:
        return error.code


def unpack(data, **limits):
    return [(m.name, outcome(m)) for m in read_archive(io.BytesIO(data), **LIMITS | limits)]


def refusal(data, **limits):
    with pytest.raises(LookalikeError) as caught:
        unpack(data, **limits)
    return caught.value


@pytest.mark.parametrize("kind", KINDS)
def test_every_entry_but_a_folder_is_accounted_for_in_order(kind):
    cases = [
        ("./z/cafe\u0301.jpg", b"one", "z/café.jpg", b"one"),
        ("z/café.jpg", b"two", "z/café.jpg", "duplicate_id"),
        ("__MACOSX/._a.jpg", b"", "__MACOSX/._a.jpg", "system file"),
        ("../up.jpg", b"", "../up.jpg", "invalid_id"),
        ("/root.jpg", b"", "/root.jpg", "invalid_id"),
        ("big.jpg", NOISE, "big.jpg", "too_large"),
        ("long" * 99, b"last", "long" * 99, b"last"),
    ]
    data = pack(kind, [("z/", b"")] + [case[:2] for case in cases])
    assert is_archive(data[:512])
    assert unpack(data, max_file_bytes=2999) == [case[2:] for case in cases]


@pytest.mark.parametrize("head", [b"", b"\xff\xd8\xff" + NOISE[:509], bytes(512), b"PK"])
def test_other_files_are_not_archives(head):
    assert not is_archive(head)


@pytest.mark.parametrize("kind", KINDS)
def test_members_may_be_left_unread_or_half_read(kind):
    data = pack(kind, [(str(n), NOISE[n:]) for n in range(4)])
    members = read_archive(io.BytesIO(data), **LIMITS)
    assert [m.file.read(n * 5) for n, m in enumerate(members)] == [
        NOISE[n : n * 6] for n in range(4)
    ]


def test_links_and_devices_are_skipped():
    link = zipfile.ZipInfo("link.jpg")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    assert unpack(pack("zip", [(link, b"a.jpg")])) == [("link.jpg", "link or device")]
    for kind in (tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.CHRTYPE, tarfile.FIFOTYPE):
        info = tarfile.TarInfo("link.jpg")
        info.type = kind
        assert unpack(pack("tar", [(info, b"")])) == [("link.jpg", "link or device")]


@pytest.mark.parametrize(
    ("stored", "system", "real", "name"),
    [
        ("cafe\u0301/東京.jpg".encode(), 3, None, "café/東京.jpg"),
        ("Ärger\\café.jpg".encode("cp437"), 0, None, "Ärger/café.jpg"),
        ("東京.jpg".encode("cp932"), 0, "東京.jpg".encode(), "東京.jpg"),
        (b"back\\slash.jpg", 3, None, "back\\slash.jpg"),
    ],
)
def test_zips_from_macos_and_windows_give_the_right_names(stored, system, real, name):
    info = zipfile.ZipInfo("#" * len(stored))
    info.create_system = system
    if real:
        info.extra = struct.pack("<HHBI", 0x7075, 5 + len(real), 1, zipfile.crc32(stored)) + real
    data = pack("zip", [(info, b"x")]).replace(b"#" * len(stored), stored)
    assert unpack(data) == [(name, b"x")]


@pytest.mark.parametrize(
    ("offset", "value", "code"),
    [(8, 1, "encrypted_file"), (10, 9, "unsupported_compression"), (16, 0, "damaged_archive")],
)
def test_a_bad_zip_entry_fails_alone(offset, value, code):
    data = bytearray(pack("zip", [("a", NOISE), ("b", b"good")]))
    data[data.index(b"PK\x01\x02") + offset] = value
    assert unpack(bytes(data)) == [("a", code), ("b", b"good")]


@pytest.mark.parametrize("kind", ["zip", "tar.gz"])
@pytest.mark.parametrize(("limit", "value"), [("max_entries", 3), ("max_unpacked_bytes", 9000)])
def test_a_limit_on_the_whole_archive_is_named(kind, limit, value):
    data = pack(kind, [(name, NOISE) for name in "abc"])
    assert len(unpack(data, **{limit: value})) == 3
    error = refusal(data, **{limit: value - 1})
    assert error.code == "too_large"
    assert f"{value - 1:,}" in error.message


def test_a_zip_is_refused_before_its_first_member():
    file = io.BytesIO(pack("zip", [(name, b"") for name in "abc"]))
    with pytest.raises(LookalikeError, match="2 entries"):
        next(read_archive(file, **LIMITS | {"max_entries": 2}))


@pytest.mark.parametrize("kind", KINDS)
def test_an_archive_cut_short_is_damaged(kind):
    data = pack(kind, [("a", NOISE), ("b", NOISE[::-1])])
    assert refusal(data[:5000]).code == "damaged_archive"


def test_a_broken_tar_header_is_not_taken_for_the_end():
    data = pack("tar", [("first", b"1"), ("second", b"2")])
    assert refusal(data.replace(b"second", b"broken")).code == "damaged_archive"
    assert refusal(data[:1100]).code == "damaged_archive"


def test_a_wrong_checksum_after_the_last_entry_is_noticed():
    data = pack("tar.gz", [("a", NOISE)])
    assert refusal(data[:-8] + bytes(4) + data[-4:]).code == "damaged_archive"


def test_a_compressed_file_that_is_no_tar_is_refused():
    assert refusal(gzip.compress(NOISE)).code == "damaged_archive"


@pytest.mark.parametrize("kind", ["zip", "tar", "tar.gz"])
def test_random_damage_raises_nothing_but_our_error(kind):
    data = pack(kind, [("a", b"one" * 9), ("é", b"two" * 9)])
    rng = random.Random(0)
    codes = set()
    for _ in range(300):
        broken = bytearray(data)
        broken[rng.randrange(min(len(data), 2500))] = rng.randrange(256)
        try:
            unpack(bytes(broken))
        except LookalikeError as error:
            codes.add(error.code)
    assert {"damaged_archive"} <= codes <= {"damaged_archive", "too_large"}


@pytest.mark.parametrize("kind", ["zip", "tar.gz"])
def test_memory_stays_small_while_a_big_member_streams(kind):
    file = io.BytesIO(pack(kind, [("a", bytes(20_000_000))]))
    tracemalloc.start()
    sizes = [
        len(chunk)
        for member in read_archive(file, **LIMITS)
        for chunk in iter(lambda member=member: member.file.read(1 << 20), b"")
    ]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(sizes) == 20_000_000
    assert peak < 8_000_000
