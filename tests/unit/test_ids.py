from urllib.parse import quote, unquote, urljoin

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lookalike.api.errors import LookalikeError
from lookalike.api.ids import is_discarded, normal_id, skip_reason


@pytest.mark.parametrize(
    "text",
    ["a b/c.jpg", "👩‍👧.png", "#1?50%.jpg", "'a' \"b\"", "a\\..\\b", "...", " a ", "é" * 512],
)
def test_awkward_ids_are_kept_as_they_are(text):
    assert normal_id(text) == text


def test_both_spellings_of_an_accent_are_one_id():
    assert normal_id("cafe\u0301.jpg") == "caf\u00e9.jpg"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("é" * 513, "1,024"),
        ("a\nb", "U\\+000A"),
        ("caf\udce9", "Unicode"),
        ("/a", "slash"),
        ("a/", "slash"),
        ("a//b", "two slashes"),
        ("./a", "'.'"),
        ("a/../b", "'..'"),
    ],
)
def test_an_invalid_id_is_refused_with_its_cause(text, cause):
    with pytest.raises(LookalikeError, match=cause) as caught:
        normal_id(text)
    assert caught.value.code == "invalid_id"
    assert caught.value.message.isprintable()


@settings(derandomize=True)
@given(st.text("a./ %#?\\e\u0301", max_size=8))
def test_a_valid_id_survives_as_a_url_path(text):
    try:
        image_id = normal_id(text)
    except LookalikeError:
        return
    base = "http://localhost/images/"
    assert unquote(urljoin(base, quote(image_id))) == base + image_id
    assert normal_id(image_id) == image_id


@pytest.mark.parametrize(
    "name",
    [
        *("a/.DS_Store", "Thumbs.db", "Desktop.ini", "__MACOSX/a/b.jpg", "a/._b.jpg"),
        *("@eaDir/a.jpg/preview.jpg", "a.jpg.xmp", "IMG_1.AAE", "a.jpg.json", "b/PXL_1.MP"),
    ],
)
def test_what_is_not_meant_as_a_picture_is_skipped(name):
    assert skip_reason(name)


@pytest.mark.parametrize(
    "name", ["a.jpg", "scan", "a.MOV", "a.pdf", "scan.001", ".a.png", "a.txt/b", "a.eps"]
)
def test_a_picture_may_have_any_extension_or_none(name):
    assert skip_reason(name) is None


def test_recycle_bins_are_told_from_folders_with_like_names():
    binned = ["nas/@Recycle/a.jpg", "#recycle/a.jpg", "DCIM/.trashed-17-a.jpg", ".Trash-1000/a.jpg"]
    assert all(is_discarded(name) and skip_reason(name) for name in binned)
    assert not any(map(is_discarded, ["recycle/a.jpg", "trash/a.jpg", "my@recycle.jpg"]))
