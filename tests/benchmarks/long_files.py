"""Long shots, chats and panoramas, made up from real clips and photos."""

import string

import av
import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageOps

SIZE, RATE, SECONDS = (480, 270), 10, 90


def clip(path):
    """Its frames, at the size of the films."""
    with av.open(path) as container:
        return [ImageOps.fit(frame.to_image(), SIZE) for frame in container.decode(video=0)]


def slowed(frames):
    """A real clip stretched to one long shot, by blending each frame into the next."""
    for place in np.linspace(0, len(frames) - 1, SECONDS * RATE, endpoint=False):
        yield Image.blend(frames[int(place)], frames[int(place) + 1], place % 1)


def watched(ground, clips, visitor, rng):
    """A fixed camera, with noise. Real clips, small as people are, cross its view in turn.

    From second 40 to 46 a `visitor` is there too, and fills a sixth of the frame.
    """
    ground, visitor = ImageOps.fit(ground, SIZE), ImageOps.fit(visitor, (160, 135))
    paths, noise = rng.uniform(0, (430, 190), (10, 2)), rng.integers(0, 7, (7, *SIZE[::-1], 3))
    for number in range(SECONDS * RATE):
        frame, (leg, step) = ground.copy(), divmod(number, 100)
        walker = clips[leg % len(clips)][step].resize((50, 80))
        place = paths[leg] + (paths[leg + 1] - paths[leg]) * step / 100
        frame.paste(walker, place.round().astype(int).tolist())
        if 40 <= number / RATE < 46:
            frame.paste(visitor, (40 + 3 * (number - 40 * RATE), 100))
        yield Image.fromarray(cv2.add(np.asarray(frame), noise[number % 7].astype(np.uint8)))


def lecture(speaker, rng):
    """A board that gains a word every second, beside a real clip that runs to and fro."""
    board, frames = Image.new("RGB", SIZE, "white"), speaker + speaker[::-1]
    for number in range(SECONDS * RATE):
        if number % RATE == 0:
            row, column = divmod(number // RATE, 6)
            ImageDraw.Draw(board).text(
                (8 + 58 * column, 8 + 17 * row), _word(rng), "black", font_size=14
            )
        frame = board.copy()
        frame.paste(frames[number % len(frames)].resize((120, 90)), (360, 180))
        yield frame


def chat(photos, rng, size=(720, 16_000)):
    """A tall screenshot of speech bubbles, with the photos among them at random heights."""
    page, top = Image.new("RGB", size, (236, 229, 221)), 20
    draw, gap = ImageDraw.Draw(page), (size[1] - 1000) / len(photos)
    due = [(gap * (number + rng.uniform(0, 0.6)), photo) for number, photo in enumerate(photos)]
    while top < size[1]:
        left = int(rng.choice([20, 240]))
        if due and top >= due[0][0]:
            photo = ImageOps.contain(due.pop(0)[1], (int(rng.integers(300, 460)), 600))
            page.paste(photo, (left, top))
            top += photo.height + 20
            continue
        lines = [" ".join(_word(rng) for _ in range(5)) for _ in range(rng.integers(1, 4))]
        box = (left, top, left + 460, top + 30 * len(lines) + 24)
        draw.rounded_rectangle(box, 14, "white" if left == 20 else (220, 248, 198))
        draw.multiline_text((left + 14, top + 10), "\n".join(lines), "black", font_size=24)
        top = box[3] + 20
    return page


def panorama(thing, scenery, rows, rng):
    """Twelve squares in so many rows: the `thing`, and eleven of `scenery`."""
    squares = [ImageOps.fit(each, (400, 400)) for each in scenery]
    squares.insert(int(rng.integers(12)), thing.resize((400, 400)))
    strips = np.split(np.array(squares), rows)
    whole = Image.fromarray(np.concatenate([np.concatenate(each, axis=1) for each in strips]))
    # A margin keeps the squares from lining up with the regions.
    return ImageOps.expand(whole, (int(rng.integers(20, 180)), 0, 60, 0), "grey")


def _word(rng):
    return "".join(rng.choice(list(string.ascii_lowercase), rng.integers(3, 8)))
