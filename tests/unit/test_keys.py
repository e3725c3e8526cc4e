import json
from itertools import product

import numpy as np
import pytest

from lookalike.retrieval.pixels.sameness import turned
from lookalike.schemas import VIDEO_FORMATS, KeyRequest, ShareRequest
from lookalike.storage.access.keys import KeyRecord
from lookalike.storage.scans.duplicates import _led_by
from lookalike.storage.scans.history import FoundGroup
from lookalike.vision.decoding.video import DEMUXERS


@pytest.mark.parametrize("format", [1, 2])
@pytest.mark.parametrize("collection", ["shop", None])
def test_a_key_of_an_earlier_format_covers_what_it_did(format, collection):
    key = {"id": "1", "name": "", "role": "write", "collection": collection, "created_at": None}
    stored = json.dumps({"format": format, "key": key, "secret_hash": "0"})
    record = KeyRecord.model_validate_json(stored)
    assert record.key.covers("shop")
    assert record.key.covers("other") == record.key.covers(None) == (collection is None)
    assert (record.expired, record.key_filter) == (False, None)


def test_a_filter_that_would_be_stored_as_another_is_refused():
    for model in (KeyRequest, ShareRequest):
        with pytest.raises(ValueError, match="not JSON compliant"):
            model.model_validate_json('{"filter": {"tenant": NaN}}')


def test_the_original_of_every_kind_of_video_can_be_signed():
    assert set(DEMUXERS) == VIDEO_FORMATS


def test_duplicates_are_still_aligned_when_their_first_is_hidden():
    hidden = np.arange(9, dtype=np.uint8).reshape(3, 3)
    copies = [turned(hidden, turn) for turn in range(8)]
    turns = {
        entry: turn
        for (entry, copy), turn in product(enumerate(copies), range(8))
        if (turned(copy, turn) == hidden).all()
    }
    for first in turns:
        for entry, turn in _led_by(FoundGroup(first=9, turns=turns), first).turns.items():
            assert (turned(copies[entry], turn) == copies[first]).all()
