"""Proposing pairs for the test for duplicates."""

import numpy as np
from PIL import ImageDraw

from lookalike.retrieval.duplicates.crowds import LAYOUT_LENGTH, NeighbourFinder, gather, layout
from lookalike.retrieval.pixels.sameness import TURNS, miniature, turned
from tests import edits
from tests.pictures import scene


def test_no_turn_changes_a_layout():
    small = miniature(np.asarray(scene(1)))
    assert all((layout(turned(small, turn)) == layout(small)).all() for turn in TURNS)


def test_near_layouts_always_share_a_crowd_and_lone_ones_have_none():
    rng = np.random.default_rng(0)
    # A long chain of near ones, on which any cut would part some pair.
    chain = 100 + rng.normal(0, 2, (300, LAYOUT_LENGTH)).cumsum(axis=0)
    lone = rng.integers(0, 256, (200, LAYOUT_LENGTH))
    layouts = np.concatenate([np.clip(chain, 0, 255), lone, lone[:1]]).astype(np.uint8)
    assert [crowd.tolist() for crowd in gather(layouts)] == [list(range(300)), [300, 500]]
    assert gather(layouts[:1]) == gather(layouts[300:500]) == []


def test_a_copy_is_nearest_to_its_own_original_in_a_crowd_of_several_families():
    def tagged(photo, number):
        image = photo.copy()
        ImageDraw.Draw(image).text((300, 200), f"{number:03}", "white", font_size=14)
        return image

    photos = scene(2), scene(3)
    originals = [tagged(photo, number) for number in range(20) for photo in photos]
    copies = [edits.recompress(edits.shrink(each, 480), 60).rotate(180) for each in originals]
    miniatures = [[miniature(np.asarray(image))] for image in originals + copies]
    finder = NeighbourFinder(miniatures.__getitem__, 0)
    for number in range(1, 40):
        finder.add(number, finder.nearest(number)[1])
    assert all(number in finder.nearest(40 + number)[0] for number in range(40))


def test_a_copy_that_is_smaller_than_a_miniature_finds_its_original_among_many():
    photo, originals = scene(1), []
    for number in range(100):
        originals.append(photo.copy())
        ImageDraw.Draw(originals[-1]).text(
            (300, 200), f"{number:03}", "white", font_size=16, stroke_width=1, stroke_fill="black"
        )
    copies = [edits.recompress(edits.shrink(each, 211), 75) for each in originals[::5]]
    miniatures = [[miniature(np.asarray(image))] for image in originals + copies]
    finder = NeighbourFinder(miniatures.__getitem__, 0)
    for number in range(1, 100):
        finder.add(number, finder.nearest(number)[1])
    assert all(5 * number in finder.nearest(100 + number)[0] for number in range(20))
