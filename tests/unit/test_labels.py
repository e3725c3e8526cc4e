import cv2
import numpy as np
import pytest

from lookalike.compute import arrays
from lookalike.learning.vectors import unit
from lookalike.retrieval.labels import outliers
from lookalike.retrieval.labels.classifier import (
    ByNames,
    Classes,
    LabelClassifier,
    in_turns,
    learn_classifier,
    likeliest,
)
from lookalike.retrieval.labels.ridge import Ridge
from lookalike.retrieval.labels.samples import covering
from lookalike.retrieval.look.space import Space
from lookalike.signals.quality import SIGNAL as QUALITY
from lookalike.storage.documents import MODEL_LABEL, Upload
from lookalike.storage.files.edit_log import reverted
from lookalike.storage.files.edits import Editor
from lookalike.storage.scans.spares import inheritance
from lookalike.vision.picture import Picture
from lookalike.vision.thumbnails import make_thumbnail
from tests.pictures import scene

SIZE = 128
RNG = np.random.default_rng(99)
COMMON, *CENTRES = unit(RNG.normal(size=(41, SIZE)))
CENTRES = np.array(CENTRES)


def drawn(classes, seed=0, noise=1.0):
    """Like a model's vectors, they all share a direction."""
    scatter = unit(np.random.default_rng(seed).normal(size=(len(classes), SIZE)))
    return unit(1.5 * COMMON + CENTRES[classes] + noise * scatter)


def space_of(vectors):
    return Space("meaning", vectors.sum(axis=0) / np.float32(len(vectors) + 10))


def learned(vectors, labels, texts=None, unlabelled=CENTRES[:0]):
    rng = np.random.default_rng(0)
    return learn_classifier(vectors, labels, unlabelled, space_of(vectors), texts, rng)


def test_centring_can_be_undone():
    vectors = np.r_[drawn([0, 1, 2]), np.zeros((1, SIZE), np.float32)]
    space = space_of(drawn(np.arange(40)))
    assert space.uncentred(space.centred(vectors)) == pytest.approx(vectors, abs=1e-5)


def test_leaving_an_example_out_equals_learning_without_it():
    classes = np.repeat(np.arange(4), 3)
    vectors = drawn(classes)
    without = Ridge.of(vectors[1:], classes[1:]).scores(vectors[:1])
    assert Ridge.of(vectors, classes).scores(vectors[:1], classes[:1]) == pytest.approx(
        without, abs=1e-3
    )


@pytest.mark.parametrize(("each", "refused"), [(1, 0.3), (3, 0.8), (30, 0.8)])
def test_it_names_members_and_is_sure_of_no_stranger(each, refused):
    classes, asked = np.repeat(np.arange(8), each), np.repeat(np.arange(16), 10)
    found = learned(drawn(classes), classes).probabilities(drawn(asked, 1))
    assert np.mean(likeliest(found)[asked < 8] == asked[asked < 8]) > 0.9
    assert np.mean(likeliest(found)[asked >= 8] == -1) > refused
    assert found[asked >= 8].max() < 0.9


def test_a_class_with_one_example_holds_its_own_beside_one_with_many():
    classes = np.r_[np.repeat([0, 1], 100), 2]
    chosen = likeliest(learned(drawn(classes), classes).probabilities(drawn([2] * 20, 1)))
    assert np.mean(chosen == 2) > 0.8


def test_confidences_follow_how_often_it_is_right():
    classes, asked = np.repeat(np.arange(20), 5), np.repeat(np.arange(20), 50)
    found = learned(drawn(classes, noise=2.2), classes).probabilities(drawn(asked, 1, noise=2.2))
    right = np.mean(found.argmax(axis=1) == asked)
    assert 0.4 < right < 0.9
    assert found.max(axis=1).mean() == pytest.approx(right, abs=0.15)


def test_it_is_warier_where_most_unlabelled_pictures_are_of_other_kinds():
    classes = np.repeat([0, 1], 3)
    same, other = (
        learned(drawn(classes), classes, None, drawn(np.arange(200) % kinds, 1))
        for kinds in (2, 40)
    )
    asked = drawn(np.arange(2, 40).repeat(5), 2)
    assert other.bias < same.bias
    assert other.probabilities(asked).max() < 0.9


@pytest.mark.parametrize("copies", [0, 1, 6])
def test_neither_a_picture_nor_its_copies_vouch_for_its_label(copies):
    classes = np.repeat(np.arange(5), 10)
    vectors = drawn(classes)
    near = unit(vectors[0] + 0.15 * unit(RNG.normal(size=(copies, SIZE))))
    vectors, labels = np.r_[vectors, near], np.r_[3, classes[1:], [3] * copies].astype(int)
    suggested, chances = learned(vectors, labels).doubts(vectors, labels)
    wrong = [0, *range(50, 50 + copies)]
    assert np.flatnonzero(chances).tolist() == wrong
    assert suggested[wrong].tolist() == [0] * len(wrong)


def test_the_only_picture_of_a_label_is_doubted_only_if_it_fits_another():
    labels = np.r_[np.repeat(np.arange(3), 10), 3, 4]
    vectors = drawn(np.r_[labels[:-1], 0])
    classifier = learned(vectors, labels)
    suggested, chances = classifier.doubts(vectors[-2:], labels[-2:])
    assert (chances[0], suggested[1]) == (0, 0)
    assert chances[1] > 0
    assert likeliest(classifier.probabilities(vectors[-2:-1], np.array([-1]))) == [3]


def names_of(classes):
    """A text's vector has a small cosine with its pictures, and a smaller one with the rest."""
    return np.float32(0.25 * CENTRES[classes])


def test_names_alone_and_beside_examples():
    classes, asked = np.repeat([0, 1], 5), drawn([0, 1, 2, 3], 1, noise=0.5)
    texts, names, space = names_of([0, 1, 2]), ["0", "1", "2"], space_of(drawn(np.arange(40)))
    alone = Classes(names, np.zeros(3, bool), None, ByNames(texts, space, asked))
    assert likeliest(alone.probabilities(asked)).tolist() == [0, 1, 2, -1]
    # The labels' own names say nothing here, so only their examples can tell them.
    classifier = learned(drawn(classes), classes.astype(str))
    by_names = ByNames(texts * [[0], [0], [1]], space, asked[:0])
    both = Classes(names, np.array([True, True, False]), classifier, by_names)
    assert likeliest(both.probabilities(asked)).tolist() == [0, 1, 2, -1]


def test_the_collection_shows_what_vague_names_mean():
    classes = np.repeat(np.arange(4), 100)
    vectors, texts = drawn(classes), 0.2 * CENTRES[:4] + 0.4 * CENTRES[4:8] + 0.02 * COMMON
    alone, helped = (
        np.mean(
            likeliest(ByNames(texts, space_of(vectors), sample).probabilities(vectors)) == classes
        )
        for sample in (vectors[:0], vectors)
    )
    assert alone + 0.02 < helped


def test_the_names_of_labels_count_only_if_they_describe_their_pictures():
    classes = np.arange(10)
    assert learned(drawn(classes), classes, names_of(classes)).texts is not None
    assert learned(drawn(classes), classes, names_of(classes + 10)).texts is None


def test_a_stored_classifier_gives_the_same_answers():
    classes = np.repeat(np.arange(3), 2)
    classifier, asked = learned(drawn(classes), classes.astype(str)), drawn(classes, 1)
    stored = arrays.load(LabelClassifier, arrays.dump(classifier))
    assert (stored.probabilities(asked) == classifier.probabilities(asked)).all()


def test_a_rare_label_is_always_among_the_examples():
    classes = np.r_[np.zeros(30_000, int), 1]
    assert np.bincount(classes[in_turns(classes, RNG)]).tolist() == [9999, 1]


@pytest.mark.parametrize("sample", [1000, 200], ids=["all", "a sample"])
def test_strangers_lead_the_outliers_and_a_small_kind_does_not(monkeypatch, sample):
    monkeypatch.setattr(outliers, "SAMPLE", sample)
    vectors = drawn(np.r_[np.repeat(np.arange(8), 60), [8] * 20, 10, 11, 12])
    found = outliers.Outliers(
        RNG.permutation(vectors)[:sample], len(vectors), lambda v, n: -np.sort(-vectors @ v)[:n]
    ).confidences(vectors)
    assert np.flatnonzero(found > 0.95).tolist() == [500, 501, 502]


def test_a_sample_has_every_kind_however_rare():
    classes = RNG.permutation(np.repeat(np.arange(5), [200, 40, 20, 10, 8]))
    chosen, sizes = covering(unit(drawn(classes, noise=0.4) - 0.8 * COMMON), 6)
    assert (set(classes[chosen]), sizes.sum()) == (set(range(5)), len(classes))
    assert len(covering(np.repeat(CENTRES[:2], 5, axis=0), 6)[0]) == 2


def quality(pixels):
    return QUALITY.fields(make_thumbnail(Picture.from_pixels(pixels)))


def test_sharpness_goes_by_blur_and_not_by_size_or_light():
    pixels = np.asarray(scene(1, (900, 600)))
    sharp, small, dark = map(
        quality, (pixels, cv2.resize(pixels, (450, 300), 0, 0, 0, 3), pixels // 3)
    )
    assert small == pytest.approx(sharp, rel=0.1)
    assert dark["sharpness"] == pytest.approx(sharp["sharpness"], rel=0.1)
    assert dark["brightness"] == pytest.approx(sharp["brightness"] / 3, rel=0.05)
    for blurred in (cv2.GaussianBlur(pixels, (0, 0), 6), cv2.blur(pixels, (30, 1))):
        assert quality(blurred)["sharpness"] < 0.6 * sharp["sharpness"]
    assert quality(np.full((1, 500, 3), 255, np.uint8)) == {"sharpness": 0, "brightness": 1}


UPLOAD = Upload(number=1, sent=0, job="upload", sha256="", bytes=1)


def edited(upload, fields, job=""):
    return Editor(1000, 0, 0, job).edit(upload, fields)


BY_MODEL = edited(UPLOAD, {"label": "cat"} | MODEL_LABEL, "apply")


@pytest.mark.parametrize(
    ("fields", "job", "source"),
    [
        ({"label": "cat"}, "", None),
        ({"label": "dog"}, "", None),
        ({"label": None}, "", None),
        ({"price": 3}, "", "model"),
        ({"label": "cat"}, "manifest", "model"),
        ({"label": "dog"}, "manifest", None),
        ({"label": "cat", "label_source": None}, "manifest", None),
    ],
)
def test_a_persons_label_is_no_longer_a_models(fields, job, source):
    after = edited(BY_MODEL, fields, job)
    assert (after.label_source, "label_source" in after.metadata) == (source, False)


def test_an_undo_moves_the_source_only_with_its_label():
    assert reverted(BY_MODEL, "apply", "undo").fields == {}
    corrected = edited(BY_MODEL, {"label": "dog"}, "manifest")
    assert reverted(corrected, "manifest", "undo").fields == BY_MODEL.fields
    assert reverted(edited(corrected, {"label": "fox"}), "manifest", "undo").fields == {
        "label": "fox"
    }
    again = edited(BY_MODEL, {"label": "dog"} | MODEL_LABEL, "again")
    assert reverted(again, "apply", "undo").fields == again.fields


def test_a_spare_passes_on_the_source_only_with_its_label():
    assert inheritance(UPLOAD, {"spare": BY_MODEL}) == (BY_MODEL.fields, [])
    assert inheritance(UPLOAD.but(label="cat"), {"spare": BY_MODEL}) == ({}, [])


def test_a_persons_label_is_kept_before_a_models_whichever_picture_has_it():
    dog, cat = UPLOAD.but(label="dog"), UPLOAD.but(label="cat")
    assert inheritance(BY_MODEL, {"spare": dog}) == ({"label": "dog"}, [])
    assert inheritance(BY_MODEL, {"spare": cat}) == ({"label": "cat"}, [])
    gains, (conflict,) = inheritance(UPLOAD, {"first": BY_MODEL, "second": dog})
    assert (gains, conflict.lost) == ({"label": "dog"}, {"first": "cat"})


def test_a_users_own_field_of_that_name_stays_metadata():
    after = edited(edited(UPLOAD, {"label": "cat", "label_source": "vendor"}), {"label": "dog"})
    assert (after.label_source, after.metadata) == (None, {"label_source": "vendor"})
