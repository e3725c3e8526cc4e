"""What the embedding adds to a picture query: a second witness, `fits`, and colour beside it."""

from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from lookalike.api.names import DEFAULT_MODEL
from lookalike.index.rows import Index
from lookalike.index.segments import Encoded, build_segment
from lookalike.index.shards import Ranked, Shard
from lookalike.index.vectors import encode_vector
from lookalike.learning.vectors import unit
from lookalike.retrieval.look.space import learn_space
from lookalike.retrieval.marks import known_marks
from lookalike.retrieval.match.correspondences import Correspondences, SignedKeypoints
from lookalike.retrieval.match.matching import Matches, Probe
from lookalike.retrieval.match.transforms import move_keypoints
from lookalike.retrieval.match.verdicts import Trial
from lookalike.retrieval.match.verification import Alignment
from lookalike.retrieval.query import QueryPicture
from lookalike.retrieval.ranking import Corpus, Options
from lookalike.retrieval.search import MODES
from lookalike.vision.picture import Picture
from tests.pictures import scene


def logo(colour="navy"):
    image = Image.new("RGB", (200, 200), "white")
    draw = ImageDraw.Draw(image)
    draw.polygon([(15, 180), (75, 35), (115, 115), (145, 75), (190, 180)], colour)
    draw.ellipse((140, 20, 180, 60), colour)
    return image


def by_colour(picture):
    """A stand-in for the model."""
    return unit(255 - picture.resized(8).pixels.ravel().astype(float))


def judged(pasted, inliers, embed, *, mirrored=False):
    """The logo against a photo that holds `pasted`, from inliers that are a little off."""
    holder = scene(1, (400, 400))
    holder.paste(ImageOps.mirror(pasted) if mirrored else pasted, (100, 60))
    across = [-0.5, 0, 0.752] if mirrored else [0.5, 0, 0.252]
    transform = np.array([across, [0, 0.5, 0.15], [0, 0, 1]])
    spots = np.random.default_rng(0).uniform(0.2, 0.8, (inliers, 2))
    ours = np.column_stack([spots, np.full((inliers, 2), 0.05)])
    theirs = move_keypoints(transform, ours)
    pairs = Correspondences(ours, theirs, np.ones(inliers), (inliers, inliers))
    stored = SignedKeypoints(np.ones(2), theirs, *np.zeros((2, inliers, 1)))
    query, thumbnail = (Picture.from_pixels(np.array(each)) for each in (logo(), holder))
    trial = Trial(Probe(query), stored, lambda: thumbnail, embed)
    return trial.judge(Alignment(transform, pairs, exact=True), transform)


@pytest.mark.parametrize("inliers", [2, 3, 5])
def test_thin_evidence_stands_or_falls_with_the_embedding(inliers):
    assert judged(logo(), inliers, by_colour).copy
    assert judged(logo(), inliers, by_colour, mirrored=True).mirrored
    # In grey, its slopes agree with the logo's everywhere.
    assert judged(logo("red"), inliers, by_colour) is None
    assert judged(logo(), inliers, lambda _: None) is None


def test_the_model_is_not_asked_where_inliers_or_pixels_decide():
    def never(_):
        pytest.fail("The model was asked.")

    assert judged(logo(), 6, never).copy
    assert judged(scene(2, (200, 200)), 3, never) is None


def direction(seed):
    return unit(np.random.default_rng(seed).normal(size=768))


def mark(brand):
    return unit(
        0.6 * known_marks().nameless[0] + 0.6 * direction(brand) + 0.05 * known_marks().text
    )


def photo(seed, holding=0):
    return unit(0.4 * known_marks().nameless[2] + 0.5 * direction(seed) + holding)


def search(vectors, whole, mode, *, model=DEFAULT_MODEL, looks=None):
    """The query's look is that of row 1."""
    looks = looks or [direction(0)] * len(vectors)
    rows = {
        row: Encoded.join(encode_vector("meaning", vector), encode_vector("look", look))
        for row, (vector, look) in enumerate(zip(vectors, looks, strict=True))
    }
    index, query = Index.of(build_segment(rows)), QueryPicture(None, None, lambda: whole)
    query.look = looks[1]
    space = learn_space(index, "meaning", np.arange(len(rows)))
    corpus = Corpus(Shard.of(index), SimpleNamespace(space=space, groupings={}), None, 0, model)
    options = Options(matches=Matches([], Ranked(), len(rows), truncated=False))
    return MODES[mode].search(corpus, query, options).hits


def fitting(*arguments, **options):
    return {hit.row for hit in search(*arguments, **options) if hit.fits}


@pytest.mark.parametrize("mode", ["auto", "similar"])
@pytest.mark.parametrize("count", [2, 3, 300])
def test_a_logo_and_a_photo_that_holds_it_fit_in_a_list_of_any_length(mode, count):
    logos, holder = [mark(brand) for brand in range(count)], photo(1000, holding=mark(1))
    assert fitting(logos, holder, mode) == {1}
    assert fitting([holder, *map(photo, range(1001, 1000 + count))], mark(1), mode) == {0}
    assert not fitting(logos, photo(1000), mode)
    assert not fitting(logos, mark(1000), mode)
    assert not fitting(logos, holder, mode, model="another/model")


def test_things_of_one_kind_do_not_fit_however_alike_they_are():
    one, *others = (photo(seed, holding=2 * direction(9)) for seed in range(4))
    assert one @ others[0] > 0.9
    assert not fitting(others, one, "auto")


def test_colour_decides_between_what_the_model_finds_alike():
    peppers = [photo(seed, holding=2 * direction(9)) for seed in range(3)]
    stored, query = [*peppers[:2], photo(5)], unit(peppers[2] + 0.05 * peppers[0])
    looks = [direction(seed) for seed in range(3)]
    assert search(stored, query, "similar", looks=looks)[0].row == 0
    assert search(stored, query, "auto", looks=looks)[0].row == 1
