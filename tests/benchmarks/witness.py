"""Small things: logos that fit, squares that find their photo, and copies that are none.

    python -m tests.benchmarks.witness DATA_DIR [--only logos squares copies]

DATA_DIR holds `logos`, `buildings`, `covers`, `captions`, `wang`, `corel11` and `ukbench`. It runs
on the library, with the default model from the model cache, in about 2, 1 and 4 minutes.
"""

import argparse
import io
from dataclasses import replace
from functools import cache
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from lookalike.api.names import DEFAULT_MODEL
from lookalike.index.rows import Index
from lookalike.index.segments import Encoded, build_segment
from lookalike.index.shards import Shard
from lookalike.index.vectors import encode_vector
from lookalike.retrieval.look.space import learn_space
from lookalike.retrieval.model import Model, learn_encoder
from lookalike.retrieval.query import QueryPicture
from lookalike.retrieval.ranking import Corpus, Options
from lookalike.retrieval.search import MODES
from lookalike.service.settings import Settings
from lookalike.signals.embedding.model.cache import CachedModel
from lookalike.signals.embedding.ranking import COLUMN, dct_rotate
from lookalike.vision.decoding import decode
from lookalike.vision.features import Extract, extract_features
from lookalike.vision.thumbnails import make_thumbnail
from tests import edits
from tests.benchmarks.verdicts import jpeg, opened, report

# The rule was chosen on the other five brands.
UNTUNED_BRANDS = ("Citroen", "Google", "Nbc", "Sprite")
SIDE = 1024


@cache
def model():
    return CachedModel(Settings().model_cache, DEFAULT_MODEL).open()


def embed(picture):
    return dct_rotate(model().embed_pictures([picture])[0])


def read(source):
    return decode(io.BytesIO(source.read_bytes() if isinstance(source, Path) else jpeg(source)))


class Collection:
    """It counts how often the model is asked as a witness."""

    def __init__(self, pictures, *, with_vectors=True):
        extracts = [
            Extract(extract_features(each, "sift", "default"), make_thumbnail(each))
            for each in pictures
        ]
        features, rng = [each.features for each in extracts], np.random.default_rng(0)
        encoder = learn_encoder(
            features, "sift", "default", bandwidth=None, expected=len(pictures), rng=rng
        )
        learned = Model(encoder, np.empty((0, 128), np.float32))
        rows = [Encoded.join(learned.encode(x), learned.encode_look(x.features)) for x in extracts]
        for number, picture in enumerate(pictures if with_vectors else []):
            rows[number] = Encoded.join(rows[number], encode_vector(COLUMN, embed(picture)))
        index = Index.of(build_segment(dict(enumerate(rows))))
        learned = replace(learned, space=learn_space(index, COLUMN, np.arange(len(rows))))

        def preview(row):
            return replace(extracts[row].preview(), finer=lambda: pictures[row])

        self.corpus = Corpus(Shard.of(index), learned, preview, 0, DEFAULT_MODEL, self._witness)
        self.runs = 0

    def _witness(self, picture):
        self.runs += 1
        return embed(picture)

    def search(self, picture, mode):
        query = QueryPicture(self.corpus.model.encoder, picture, lambda: embed(picture))
        return MODES[mode].search(self.corpus, query, Options()).hits


def listed_logos(data):
    return [path for brand in sorted(data.glob("logos/queries/*")) for path in first_three(brand)]


def first_three(brand):
    return sorted(brand.iterdir())[:3]


def fitting_brands(collection, paths, query):
    hits = collection.search(read(query), "auto")
    return [paths[hit.row].parent.name for hit in hits if hit.fits or hit.evidence]


def logos(data):
    crops, photos = listed_logos(data), sorted(data.glob("logos/index/*/*"))
    listed = Collection(list(map(read, crops)))
    found = {path: fitting_brands(listed, crops, path) for path in photos}
    untuned = [path for path in photos if path.parent.name in UNTUNED_BRANDS]
    for title, some in (("all brands", photos), ("brands not tuned on", untuned)):
        right = sum(path.parent.name in found[path] for path in some)
        report(f"Photos that fit their logo: {title}", right, len(some))
        clean = sum(set(found[path]) <= {path.parent.name} for path in some)
        report("... and that fit no other brand's", clean, len(some))

    unrelated = sorted(data.glob("captions/index/*"))[500:800]
    unrelated += (
        sorted(data.glob("wang/queries/*/*")) + sorted(data.glob("ukbench/index/*/*"))[600::4]
    )
    runs = listed.runs
    clean = sum(not fitting_brands(listed, crops, path) for path in unrelated)
    report("Unrelated photos that fit none", clean, len(unrelated))
    print(f"The model ran {runs} more times for the first, and {listed.runs - runs} for these.")

    right = 0
    for brand in UNTUNED_BRANDS:
        three = first_three(data / "logos/queries" / brand)
        alone = Collection(list(map(read, three)))
        right += sum(
            bool(fitting_brands(alone, three, p)) for p in untuned if p.parent.name == brand
        )
    report("Those photos that fit a list of their brand's three alone", right, len(untuned))

    holders = Collection(list(map(read, photos)))
    asked = [p for brand in UNTUNED_BRANDS for p in sorted(data.glob(f"logos/queries/{brand}/*"))]
    marks = [b == path.parent.name for path in asked for b in fitting_brands(holders, photos, path)]
    report("A logo's 20 photos that fit it", sum(marks), 20 * len(asked))
    report("... of all that fit it", sum(marks), len(marks))


def squares(data):
    paths = sorted(data.glob("buildings/index/*/*"))[1::3]
    paths += sorted(data.glob("covers/queries/*/*"))[2::4]
    photos, rng = [edits.shrink(opened(path), SIDE) for path in paths], np.random.default_rng(9)
    others = sorted(data.glob("wang/index/*/*"))[1::3]
    collection = Collection(list(map(read, photos + others)), with_vectors=False)
    found = []
    for row, photo in [*enumerate(photos)] * 2:
        corner = rng.integers(np.array(photo.size) - SIDE // 5)
        square = photo.crop([*corner, *corner + SIDE // 5])
        found.append(row in [hit.row for hit in collection.search(read(square), "match")])
    report("Squares of a fifth that find their photo", sum(found), len(found))
    print(f"The model ran {collection.runs} times.")


def copies(data, count=10_000):
    crops = sorted(data.glob("logos/queries/*/*"))
    rng = np.random.default_rng(9)
    drawn = [edits.logo(rng) for _ in range(15)]
    listed = Collection(list(map(read, crops + drawn)), with_vectors=False)
    paths = [p for name in ("wang", "corel11") for p in sorted(data.glob(f"{name}/index/*/*"))]
    paths += (
        sorted(data.glob("captions/index/*"))[100:] + sorted(data.glob("ukbench/index/*/*"))[240:]
    )
    matches = []
    for number, path in enumerate(islice(cycle(paths), count)):
        photo = opened(path)
        if number >= len(paths):
            size = np.rint(np.array(photo.size) * rng.uniform(0.3, 0.8)).astype(int)
            corner = rng.integers(np.array(photo.size) - size)
            photo = photo.crop([*corner, *corner + size])
        hits = listed.search(read(photo), "match")
        matches += [(number, path.name, h.row, h.evidence.inliers, h.evidence.copy) for h in hits]
    report("Unrelated photos and crops with a copy", len({m[0] for m in matches if m[-1]}), count)
    report("... with a match", len({match[0] for match in matches}), count)
    print(f"The model ran {listed.runs} times. Matched: {matches}")


def main():
    parts = {part.__name__: part for part in (logos, squares, copies)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA_DIR")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    for name in options.only:
        parts[name](options.data)


if __name__ == "__main__":
    main()
