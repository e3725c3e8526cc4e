import pytest

from lookalike.schemas import CollectionSettings
from lookalike.storage.collections import State
from lookalike.storage.documents import CollectionRecord
from lookalike.storage.generations import Generation, Mark
from lookalike_workers.generations.schedule import (
    EVERYTHING,
    GROUPS,
    WORDS,
    is_early_model_due,
    labels_digest,
    size_to_serve,
    stale_stages,
)


def stale(learned, added, *, deleted=0, busy=False, labels=None, **settings):
    """For a model of `learned` pictures, numbered from 1, after `added` more have come."""
    marks = dict.fromkeys(("vocabulary", "words", "groups"), Mark(images=learned, through=learned))
    state = State.model_construct(
        record=CollectionRecord(name="c", settings=CollectionSettings(**settings)),
        serving=Generation(settings=CollectionSettings(), marks=marks),
        images=learned + added - deleted,
    )
    settings = state.record.settings
    return stale_stages(
        state, settings, labels or {}, lambda number: learned + added - number, busy=busy
    )


@pytest.mark.parametrize(
    ("learned", "added", "busy", "expected"),
    [
        (5000, 1, False, ()),
        (5000, 8, False, WORDS),
        (5000, 1250, False, WORDS + GROUPS),
        (5000, 5000, False, EVERYTHING),
        (5000, 14_999, True, ()),
        (5000, 15_000, True, EVERYTHING),
        (300, 75, False, EVERYTHING),
        (32, 968, True, ()),
        (32, 968, False, EVERYTHING),
    ],
)
def test_parts_go_stale_as_the_collection_grows(learned, added, busy, expected):
    assert stale(learned, added, busy=busy) == expected


def test_a_collection_of_the_same_size_but_other_pictures_is_relearned():
    assert stale(5000, 5000, deleted=5000) == EVERYTHING


def test_new_labels_train_only_their_network():
    assert stale(5000, 0, labels={"cat": 1}) == ("label-network",)


def test_each_new_example_counts_while_its_label_has_few():
    state = State.model_construct(relabelled=0)
    digests = [labels_digest(state, {"cat": 100_000, "lynx": count}) for count in (1, 2, 50, 51)]
    assert digests[0] != digests[1] != digests[2] == digests[3]


@pytest.mark.parametrize(("labelled", "trainings"), [(100, 1000), (10_000, 32), (1_000_000, 1)])
def test_the_more_pictures_have_labels_the_more_edits_a_network_outlasts(labelled, trainings):
    states = (State.model_construct(relabelled=edits) for edits in range(1000))
    assert len({labels_digest(state, {"cat": labelled}) for state in states}) == trainings


def test_changed_settings_do_not_wait_for_an_ingest():
    assert stale(5000, 1, busy=True, preset="paper") == EVERYTHING


def test_an_encoder_is_sized_for_the_queue_only_as_far_as_it_will_serve():
    assert size_to_serve(300, 700) == 1000
    added = size_to_serve(300, 10**6) - 300
    assert stale(300, added, busy=True) == EVERYTHING
    assert stale(300, added - 1, busy=True) == ()


def test_a_job_learns_its_first_model_early_only_if_that_model_will_serve_for_a_while():
    assert not is_early_model_due(32, queued=100)
    assert not is_early_model_due(31, queued=50_000)
    assert is_early_model_due(32, queued=1000)
