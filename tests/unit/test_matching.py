"""Searches over small synthetic collections, from pixels to verdicts."""

import io
import math
from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from lookalike.index.rows import Index
from lookalike.index.segments import build_segment
from lookalike.index.shards import Shard
from lookalike.learning.signatures import learn_signer
from lookalike.learning.vocabulary import learn_vocabulary
from lookalike.retrieval.match.correspondences import Correspondences, SignedKeypoints
from lookalike.retrieval.match.matching import Matcher, Probe, encode_keypoints, find_matches
from lookalike.retrieval.match.transforms import move_keypoints
from lookalike.retrieval.match.verdicts import Trial
from lookalike.retrieval.match.verification import Alignment
from lookalike.vision.decoding import decode
from lookalike.vision.descriptors import descriptor_vectors, find_keypoints
from lookalike.vision.thumbnails import make_thumbnail, open_thumbnail
from tests import edits
from tests.pictures import encode, scene

SIZE = (400, 300)


def photo(seed):
    return scene(seed, SIZE)


def upload(image, box=None):
    return decode(io.BytesIO(encode(image, quality=90)), box=box)


def learn(images, descriptor="sift", preset="default"):
    found = [find_keypoints(upload(image), descriptor, preset).descriptors for image in images]
    vectors = descriptor_vectors(np.concatenate(found), descriptor, preset)
    rng = np.random.default_rng(0)
    vocabulary = learn_vocabulary(vectors, preset=preset, bandwidth=250, expected=10, rng=rng)
    return Matcher(descriptor, preset, vocabulary, learn_signer(vectors, vocabulary, rng))


@cache
def usual_matcher():
    return learn([photo(seed) for seed in range(100, 104)] + [edits.page(100)])


@dataclass(frozen=True)
class Collection:
    matcher: Matcher
    rows: list
    thumbnails: list

    @classmethod
    def of(cls, images, matcher=None):
        matcher = matcher or usual_matcher()
        rows, thumbnails = [], []
        for picture in map(upload, images):
            keypoints = find_keypoints(picture, matcher.descriptor, matcher.preset)
            vectors = descriptor_vectors(keypoints.descriptors, matcher.descriptor, matcher.preset)
            words = matcher.vocabulary.nearest(vectors)[:, 0]
            thumbnails.append(
                replace(
                    open_thumbnail(make_thumbnail(picture), picture.width, picture.height),
                    finer=lambda picture=picture: picture,
                )
            )
            rows.append(encode_keypoints(matcher, keypoints, words, thumbnails[-1]))
        return cls(matcher, rows, thumbnails)

    def repeated(self, slots):
        rows, thumbnails = [self.rows[s] for s in slots], [self.thumbnails[s] for s in slots]
        return replace(self, rows=rows, thumbnails=thumbnails)

    def search(self, image, *, box=None, limit=20, deadline=math.inf, without=()):
        numbered = list(enumerate(self.rows))
        halves = numbered[: len(numbered) // 2], numbered[len(numbered) // 2 :]
        index = Index.of(*(build_segment(dict(half)) for half in halves if half))
        picture, matcher = upload(image, box), self.matcher
        return find_matches(
            Shard(index, ~np.isin(np.arange(len(index)), without)),
            matcher,
            find_keypoints(picture, matcher.descriptor, matcher.preset, query=True),
            Probe(picture),
            limit=limit,
            deadline=deadline,
            preview=self.thumbnails.__getitem__,
        )

    def verdicts(self, image, **options):
        return {hit.row: hit.verdict for hit in self.search(image, **options).hits}


@pytest.fixture(scope="module")
def ten():
    return Collection.of([photo(seed) for seed in range(10)])


def bounds(outline):
    return [*outline.min(axis=0), *outline.max(axis=0)]


def from_the_side(image, degrees=8):
    """As another photograph would show it: in perspective, turned, and in other light."""
    tilt = (1.1, 0.12, -30, 0.05, 1.15, -20, 0.0006, 0.0002)
    tilted = image.transform(
        image.size, Image.Transform.PERSPECTIVE, tilt, Image.Resampling.BICUBIC
    )
    return ImageEnhance.Brightness(tilted.rotate(degrees, Image.Resampling.BICUBIC)).enhance(0.7)


@pytest.mark.parametrize("name", edits.EDITS)
def test_an_edited_copy_finds_its_original_alone(ten, name):
    (hit,) = ten.search(edits.EDITS[name](photo(3), np.random.default_rng(0))).hits
    partial = name not in ("shrink to 160 px", "JPEG quality 15", "turn by 90", "mirror")
    assert (hit.row, hit.verdict) == (3, "match" if partial else "duplicate")
    assert hit.evidence.mirrored == (name == "mirror")
    assert hit.evidence.copy
    assert hit.evidence.inliers >= 10


@pytest.mark.parametrize(
    "edit",
    [
        lambda image: image.resize((300, 300)),
        lambda image: edits.shrink(image, 64),
        ImageOps.flip,
    ],
    ids=["stretched", "64 px", "upside down"],
)
def test_other_whole_copies_are_duplicates(ten, edit):
    assert ten.verdicts(edit(photo(3))) == {3: "duplicate"}


def test_an_unrelated_picture_matches_nothing(ten):
    assert ten.verdicts(photo(50)) == {}


def test_outlines_place_a_small_crop_in_its_original(ten):
    (hit,) = ten.search(photo(3).crop((220, 60, 320, 140))).hits
    assert bounds(hit.evidence.image_outline) == pytest.approx([220, 60, 320, 140], abs=2)
    assert bounds(hit.evidence.query_outline) == pytest.approx([0, 0, 100, 80], abs=2)


def test_outlines_of_a_mirrored_part_are_in_the_originals_pixels(ten):
    sheet = scene(60, (1600, 1200))
    sheet.paste(ImageOps.mirror(photo(3)).resize((800, 600)), (100, 500))
    (hit,) = ten.search(sheet).hits
    assert hit.evidence.mirrored
    assert bounds(hit.evidence.query_outline) == pytest.approx([100, 500, 900, 1100], abs=8)
    assert bounds(hit.evidence.image_outline) == pytest.approx([0, 0, *SIZE], abs=4)


def test_a_box_searches_with_its_part_and_is_at_best_a_match(ten):
    pair = Image.new("RGB", (800, 300))
    pair.paste(photo(1), (0, 0))
    pair.paste(photo(2), (400, 0))
    (hit,) = ten.search(pair, box=(400, 0, 400, 300)).hits
    assert (hit.row, hit.verdict) == (2, "match")
    assert bounds(hit.evidence.query_outline) == pytest.approx([400, 0, 800, 300], abs=2)


def test_a_view_from_the_side_is_a_match_and_no_copy(ten):
    (hit,) = ten.search(from_the_side(photo(3))).hits
    assert (hit.row, hit.verdict, hit.evidence.copy) == (3, "match", False)


def test_glare_on_the_middle_of_a_photograph_leaves_a_match(ten):
    image, light = photo(3), Image.new("L", SIZE)
    ImageDraw.Draw(light).rectangle((0, 100, 400, 200), 255)
    image.paste("white", mask=light.filter(ImageFilter.GaussianBlur(8)))
    tilted = ImageEnhance.Brightness(from_the_side(image)).enhance(1.3)
    assert ten.verdicts(tilted) == {3: "match"}


@pytest.mark.parametrize(("degrees", "is_copy"), [(0, True), (90, True), (1, False)])
def test_rough_keypoints_make_a_copy_only_if_it_is_level(degrees, is_copy):
    picture, rng = upload(photo(3).crop((0, 0, 300, 300))), np.random.default_rng(0)
    turned = upload(photo(3).crop((0, 0, 300, 300)).rotate(-degrees, Image.Resampling.BICUBIC))
    transform = np.vstack([cv2.getRotationMatrix2D((0.5, 0.5), -degrees, 1), (0, 0, 1)])
    ours = np.column_stack([rng.uniform(0.2, 0.8, (30, 2)), np.full((30, 2), 0.02)])
    theirs = move_keypoints(transform, ours) + np.array([0.15 * 0.02, 0, 0, 0])
    inliers = Correspondences(ours, theirs, np.ones(30), (30, 30))
    stored = SignedKeypoints(np.ones(2), theirs, *np.zeros((2, 30, 1)))
    darker = replace(turned, pixels=turned.pixels // 2)
    trial = Trial(Probe(picture), stored, lambda: darker)
    assert trial.judge(Alignment(transform, inliers, exact=True), transform).copy == is_copy


def test_two_shots_of_one_scene_are_not_duplicates(ten):
    moved = photo(3)
    moved.paste(moved.crop((40, 40, 70, 90)), (250, 150))
    assert ten.verdicts(moved) == {3: "match"}
    assert ten.verdicts(photo(3).rotate(0, translate=(5, 2), fillcolor="grey")) == {3: "match"}


def test_a_stamp_or_a_change_of_colour_makes_a_copy_a_match(ten):
    stamped = photo(3)
    ImageDraw.Draw(stamped).text((190, 130), "8", "white", font_size=30, stroke_width=1)
    swapped = Image.merge("RGB", photo(3).split()[::-1])
    for copy in (stamped, swapped, ImageEnhance.Brightness(photo(3)).enhance(1.3)):
        (hit,) = ten.search(copy).hits
        assert (hit.verdict, hit.evidence.copy) == ("match", True)


def test_a_nearly_symmetric_picture_is_mirrored_only_when_it_is():
    image = photo(3)
    image.paste(ImageOps.mirror(image.crop((0, 0, 200, 300))), (200, 0))
    ImageDraw.Draw(image).ellipse((40, 40, 60, 60), "white", "black", 4)
    collection = Collection.of([image])
    for query, mirrored in ((image, False), (ImageOps.mirror(image), True)):
        (hit,) = collection.search(edits.recompress(query, 40)).hits
        assert (hit.verdict, hit.evidence.mirrored) == ("duplicate", mirrored)
    (hit,) = collection.search(image.crop((80, 20, 320, 280))).hits
    assert not hit.evidence.mirrored


@pytest.mark.parametrize(
    "overlay",
    [
        edits.banner,
        lambda image: edits.watermark(image, tiled=False),
        lambda image: edits.watermark(image, tiled=True),
    ],
    ids=["banner", "corner watermark", "tiled watermark"],
)
def test_a_shared_overlay_is_no_match_and_hides_none(overlay):
    collection = Collection.of([overlay(photo(1)), overlay(photo(2)), photo(3)])
    assert collection.repeated([0, 1] * 30 + [2]).verdicts(overlay(photo(3))) == {60: "match"}


def test_a_shared_banner_does_not_make_pictures_similar_either():
    collection = Collection.of([edits.banner(photo(1)), photo(2)]).repeated([0] * 4 + [1] * 40)
    assert collection.search(edits.banner(photo(3))).standing.scores.max(initial=0) < 1


def test_pages_in_one_typeface_do_not_match():
    collection = Collection.of([edits.page(seed) for seed in range(3)])
    assert collection.verdicts(edits.page(1)) == {1: "duplicate"}
    assert collection.verdicts(edits.shrink(edits.page(1))) == {1: "duplicate"}


def test_a_shared_frame_or_wall_is_no_match():
    rng = np.random.default_rng(0)
    one, other = (edits.portrait(photo(3), photo(seed), rng) for seed in (1, 2))
    collection = Collection.of([edits.screenshot(photo(1), 0.5), one])
    assert collection.verdicts(edits.screenshot(photo(2), 0.5)) == {}
    assert collection.verdicts(other) == {}


def test_a_form_matches_its_rescan_and_its_photo_but_no_other_filling():
    rng, signed = np.random.default_rng(0), edits.form(1)
    ImageDraw.Draw(signed).line([(300, 400), (420, 330), (380, 460), (600, 380)], "navy", 3)
    collection = Collection.of([edits.form(1), edits.form(2)])
    assert collection.verdicts(edits.rescan(signed, rng)) == {0: "match"}
    assert collection.verdicts(edits.rescan(edits.form(2), rng, by_hand=True)) == {1: "match"}
    assert collection.verdicts(edits.form(3)) == {}
    assert collection.verdicts(edits.recompress(edits.form(1))) == {0: "duplicate"}


def test_a_plain_logo_is_found_within_a_photo_and_a_cut_out_on_another_ground():
    logo, holder = Image.new("RGB", (400, 400), "white"), scene(4, (800, 540))
    draw = ImageDraw.Draw(logo)
    draw.ellipse((15, 15, 385, 385), "firebrick")
    draw.line([(110, 210), (175, 275), (295, 120)], "white", 40)
    holder.paste(edits.shrink(logo, 220), (290, 160))
    on_white, on_black = (edits.cut_out(photo(2), Image.new("RGB", SIZE, c)) for c in ("#fff", 0))
    collection = Collection.of([holder, on_black])
    assert collection.verdicts(logo) == {0: "match"}
    assert collection.search(on_white).hits[0].evidence.copy


def test_a_logo_with_a_handful_of_keypoints_is_placed_by_its_pixels():
    logo, holder = Image.new("RGB", (400, 400), "white"), scene(5, (800, 540))
    draw = ImageDraw.Draw(logo)
    draw.polygon([(20, 360), (150, 70), (230, 230), (290, 150), (380, 360)], "navy")
    draw.ellipse((280, 40, 360, 120), "orange")
    holder.paste(edits.shrink(logo, 280), (290, 160))
    (hit,) = Collection.of([holder, photo(6)]).search(logo).hits
    assert hit.evidence.image_outline.min(axis=0) == pytest.approx((290, 160), abs=6)
    assert hit.evidence.image_outline.max(axis=0) == pytest.approx((570, 440), abs=6)


def misty(seed):
    return ImageEnhance.Contrast(photo(seed).filter(ImageFilter.GaussianBlur(2))).enhance(0.3)


def test_a_caption_on_a_misty_photo_leaves_a_copy_and_ties_it_to_no_other_caption():
    rng = np.random.default_rng(0)
    captioned = [edits.caption(misty(seed), rng) for seed in range(8)]
    collection = Collection.of([*map(misty, range(4)), *captioned[4:]])
    for seed in range(4):
        hits = collection.search(captioned[seed]).hits
        assert [(hit.row, hit.evidence.copy) for hit in hits] == [(seed, True)]


def test_a_small_detail_finds_its_large_photo():
    large = scene(5, (3300, 2200))
    (hit,) = Collection.of([photo(1), large]).search(large.crop((1500, 800, 1866, 1166))).hits
    assert bounds(hit.evidence.image_outline) == pytest.approx([1500, 800, 1866, 1166], abs=15)


def test_pictures_without_keypoints_find_their_own_copies_only():
    ramp = Image.linear_gradient("L").resize(SIZE)
    images = [Image.new("RGB", SIZE, colour) for colour in ("red", (76, 76, 76), "white", "#eee")]
    images += [ImageOps.colorize(ramp, "navy", "orange"), ImageOps.colorize(ramp, "black", "cyan")]
    images += [Image.new("RGB", (1, 1), "blue"), scene(7, (900, 2))]
    collection = Collection.of(images)
    for slot, image in enumerate(images[:6]):
        for copy in (edits.shrink(image), edits.recompress(image, 40)):
            assert collection.verdicts(copy) == {slot: "duplicate"}
    assert collection.verdicts(ImageOps.grayscale(images[4])) == {4: "match"}
    assert collection.verdicts(images[6]) == {6: "duplicate"}
    assert collection.verdicts(images[7]) == {7: "duplicate"}


def test_200_copies_are_all_found(ten):
    matches = ten.repeated([0, 1, 2, 3] * 200).search(photo(3).crop((0, 0, 200, 150)), limit=500)
    assert sorted(hit.row for hit in matches.hits) == list(range(3, 800, 4))
    assert not matches.truncated


def test_the_limit_keeps_the_best(ten):
    crop = Collection.of([photo(3).crop((0, 0, 300, 200)), photo(3)])
    assert crop.repeated([0] * 40 + [1]).verdicts(photo(3), limit=1) == {40: "duplicate"}


def test_a_deadline_cuts_verification_short_and_says_so(ten):
    matches = ten.search(photo(3), deadline=0)
    assert matches.truncated
    assert not matches.hits
    assert matches.standing.rows[0] == 3


def test_only_allowed_pictures_are_found(ten):
    assert ten.verdicts(photo(3), without=[3]) == {}


def test_a_verified_match_leads_to_a_view_that_the_query_cannot_reach():
    def slanted(squeeze):
        narrow = scene(3).resize((round(640 * squeeze), 480), Image.Resampling.LANCZOS)
        return narrow.rotate(10, Image.Resampling.BICUBIC, expand=True, fillcolor="grey")

    collection = Collection.of([slanted(0.57), slanted(0.33)])
    assert collection.verdicts(scene(3), without=[0]) == {}
    assert collection.verdicts(scene(3)) == {0: "match", 1: "match"}


@pytest.mark.parametrize("count", [1, 2, 10])
def test_a_tiny_collection_finds_its_own_pictures(count):
    images = [scene(seed, (200, 150)) for seed in range(count)]
    collection = Collection.of(images, learn(images))
    assert collection.verdicts(images[-1]) == {count - 1: "duplicate"}
    assert collection.verdicts(images[0].crop((20, 20, 150, 120))) == {0: "match"}


@pytest.mark.parametrize("first", [photo(40), Image.new("RGB", SIZE)], ids=["one", "blank"])
def test_pictures_added_after_a_poor_first_model_are_found(first):
    collection = Collection.of([first, photo(1), photo(2)], learn([first]))
    assert collection.verdicts(photo(2).crop((50, 50, 300, 250))) == {2: "match"}
    assert collection.verdicts(photo(9)) == {}


@pytest.mark.parametrize(
    ("descriptor", "preset"), [("sift", "paper"), ("pca-sift", "default"), ("surf", "default")]
)
def test_the_paper_preset_and_other_descriptors_match_too(descriptor, preset):
    images = [photo(1), photo(2)]
    collection = Collection.of(images, learn(images, descriptor, preset))
    crop = photo(2).crop((30, 30, 350, 270))
    assert collection.verdicts(crop) == {1: "match"}
    assert collection.verdicts(ImageOps.mirror(crop)) == {1: "match"}
