"""Classifying, reviews and sharpness, each beside its target and its peers. Prints Markdown.

    python -m tests.benchmarks.labels DATA_DIR [--only accuracy outliers blur scale]

DATA_DIR holds `corel11`, `groceries`, `wang` and `ukbench`. It runs in this process, with the model
in LOOKALIKE_MODEL_CACHE. Vectors are kept in --cache, since making them takes most of the time.
cleanlab is compared if it can be imported; its licence is the AGPL, so it is no dependency.
"""

import argparse
import resource
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from lookalike.api.names import DEFAULT_MODEL
from lookalike.compute.arrays import as_bytes
from lookalike.index.rows import Index
from lookalike.index.segments import Segment
from lookalike.index.shards import Shard
from lookalike.index.sketches import with_sketches
from lookalike.index.vectors import nearest
from lookalike.learning.vectors import unit
from lookalike.retrieval.labels.classifier import ByNames, in_turns, learn_classifier, likeliest
from lookalike.retrieval.labels.outliers import SAMPLE, Outliers
from lookalike.retrieval.labels.samples import POOL, covering
from lookalike.retrieval.look.space import LOOK, Space
from lookalike.service.settings import Settings
from lookalike.signals.embedding.model.cache import CachedModel
from lookalike.signals.quality import SIGNAL as QUALITY
from lookalike.vision.decoding import decode
from lookalike.vision.features import extract_features
from lookalike.vision.picture import Picture
from lookalike.vision.thumbnails import make_thumbnail
from tests.benchmarks.paper_b import print_header, print_row

PATTERNS = {
    "corel11": "corel11/*/*/*",
    "groceries": "groceries/queries/*/*",
    "wang": "wang/*/*/*",
    "ukbench": "ukbench/index/*/*",
}
DRAWS = 10


def read(path):
    with path.open("rb") as file:
        return decode(file)


class Pictures:
    def __init__(self, options, name):
        self.name, self.paths = name, sorted(options.data.glob(PATTERNS[name]))
        self.paths = self.paths[:240:4] if name == "ukbench" else self.paths
        folders = [path.parent.name for path in self.paths]
        self.names, self.classes = np.unique(folders, return_inverse=True)
        if not (path := options.cache / f"{name}.npz").exists():
            model = CachedModel(Settings().model_cache, DEFAULT_MODEL).open(1)
            vectors = np.concatenate([model.embed_pictures([read(each)]) for each in self.paths])
            texts = [model.embed_text(f"a photo of {n.replace('-', ' ')}.") for n in self.names]
            np.savez(path, vectors=vectors, texts=texts)
        with np.load(path) as stored:
            self.vectors, self.texts = stored["vectors"], stored["texts"]

    def odd(self):
        """Every other class. Of `groceries`, the rest were used in tuning."""
        kept = self.classes % 2 == 1
        self.name, self.names, self.texts = f"{self.name}, odd", self.names[1::2], self.texts[1::2]
        self.vectors, self.classes = self.vectors[kept], self.classes[kept] // 2
        return self


def from_examples(pictures, each, rng, *, named=True, kinds=1):
    """The other pictures' probabilities and classes, and the nearest centred mean's accuracy."""
    vectors, classes = pictures.vectors, pictures.classes
    known = np.sort(rng.permutation(len(pictures.names))[: int(kinds * len(pictures.names))])
    examples = np.array([rng.permutation(np.flatnonzero(classes == c))[:each] for c in known])
    rest = np.setdiff1d(np.arange(len(classes)), examples)
    texts = pictures.texts[known] if named else None
    chosen = examples.ravel()
    classifier = learn_classifier(vectors[chosen], classes[chosen], vectors[rest], LOOK, texts, rng)
    centred = unit(vectors - vectors.mean(axis=0))
    by_mean = (centred[rest] @ unit(centred[examples].mean(axis=1)).T).argmax(axis=1)
    truth = classifier.numbers(classes[rest])
    return classifier.probabilities(vectors[rest]), truth, np.mean(by_mean == truth)


def graded(probabilities, truth):
    """Right, where no label counts as wrong; likeliest right; share over 0.9; of those, right."""
    sure, right = probabilities.max(axis=1) > 0.9, probabilities.argmax(axis=1) == truth
    return np.mean(likeliest(probabilities) == truth), right.mean(), sure.mean(), right[sure].mean()


def with_wrong_labels(pictures, rng):
    vectors, labels, count = pictures.vectors, pictures.classes.copy(), len(pictures.names)
    changed = rng.permutation(len(labels))[: round(len(labels) / 20)]
    labels[changed] = (labels[changed] + rng.integers(1, count, len(changed))) % count
    texts = pictures.texts if np.median(np.bincount(labels)) < 10 else None
    classifier = learn_classifier(vectors, labels, vectors[:0], LOOK, texts, rng)
    suggested, chances = classifier.doubts(vectors, labels)
    doubts = [chances > 0]
    with suppress(ImportError):
        from cleanlab.filter import find_label_issues

        centred, peer = unit(vectors - vectors.mean(axis=0)), LogisticRegression(C=100)
        found = cross_val_predict(peer, centred, labels, cv=5, method="predict_proba")
        doubts.append(find_label_issues(labels, found, n_jobs=1))
    scores = [(each[changed].mean(), (labels != pictures.classes)[each].mean()) for each in doubts]
    return np.mean((suggested == pictures.classes)[chances > 0.9]), *np.ravel(scores)


def print_means(titles, rows):
    print_row(*titles, *(f"{mean:.3f}" for mean in np.mean(rows, axis=0)))


def accuracy(options):
    sets = [Pictures(options, name) for name in ("corel11", "groceries")]
    sets.append(Pictures(options, "groceries").odd())
    rngs = [np.random.default_rng(seed) for seed in range(DRAWS)]
    columns = ("Right", "Likeliest right", "Over 0.9", "Of those, right", "Nearest centred mean")
    print_header("Classifying", "Pictures", "From", *columns)
    for pictures in sets:
        for each, named in ((1, True), (3, True), (3, False)):
            found = (from_examples(pictures, each, rng, named=named) for rng in rngs)
            title = f"{each} a class" + ("" if named else ", with numbers as labels")
            print_means((pictures.name, title), [(*graded(p, t), peer) for p, t, peer in found])
        vectors = pictures.vectors
        by_names = ByNames(pictures.texts, Space("meaning", vectors.mean(axis=0)), vectors)
        found = graded(by_names.probabilities(vectors), pictures.classes)
        print_means((pictures.name, "names alone"), [found])
    print_header("With half of the classes unknown", "Pictures", "Those get no label", columns[3])
    for pictures in sets:
        found = (from_examples(pictures, 3, rng, kinds=0.5) for rng in rngs)
        rows = [(np.mean(likeliest(p)[t < 0] < 0), graded(p, t)[3]) for p, t, _ in found]
        print_means([pictures.name], rows)
    columns = ("Suggestions over 0.9 right", "Found", "Doubts right", "cleanlab: found", "right")
    print_header("With 5% of labels changed", "Pictures", *columns)
    for pictures in sets:
        print_means([pictures.name], [with_wrong_labels(pictures, rng) for rng in rngs[:5]])


def leading(scores, planted):
    """The share of the first `planted` pictures that are among as many of the highest."""
    return np.mean(np.argsort(-np.asarray(scores))[:planted] < planted)


def outliers(options):
    print_header("Ten planted strangers", "Among", "From", "Lead the list")
    for name, source in (("corel11", "ukbench"), ("corel11", "groceries"), ("groceries", "wang")):
        usual, strangers, rows = Pictures(options, name), Pictures(options, source), []
        for rng in map(np.random.default_rng, range(DRAWS)):
            vectors = np.r_[rng.permutation(strangers.vectors)[:10], usual.vectors]
            judge = Outliers(rng.permutation(vectors), len(vectors), None)
            rows.append([leading(judge.confidences(vectors), 10)])
        print_means((name, source), rows)


def blur(options):
    def sharpness(pixels):
        return QUALITY.fields(make_thumbnail(Picture.from_pixels(pixels)))["sharpness"]

    columns = ("Blurred by 1/150", "By 1/300", "Shaken by 1/40", "Twice the size", "ms")
    print_header("Planted blurred pictures, one in ten, that lead the list", "Among", *columns)
    for name in ("corel11", "groceries"):
        pictures = [read(path).pixels for path in sorted(options.data.glob(PATTERNS[name]))[::4]]
        usual, shares = np.array(list(map(sharpness, pictures))), []
        for edit in (
            lambda p: cv2.GaussianBlur(p, (0, 0), max(p.shape) / 150),
            lambda p: cv2.GaussianBlur(p, (0, 0), max(p.shape) / 300),
            lambda p: cv2.blur(p, (max(p.shape) // 40, 1)),
        ):
            blurred = np.array([sharpness(edit(each)) for each in pictures])
            tenths = (blurred[start::10] for start in range(10))
            shares.append(np.mean([leading(-np.r_[each, usual], len(each)) for each in tenths]))
        larger = [sharpness(cv2.resize(p, None, None, 2, 2, cv2.INTER_CUBIC)) for p in pictures]
        thumbnails = [make_thumbnail(Picture.from_pixels(each)) for each in pictures]
        seconds = timed(lambda thumbnails=thumbnails: list(map(QUALITY.fields, thumbnails)))
        print_means([name], [(*shares, np.median(larger / usual), 1000 * seconds / len(pictures))])


def timed(action):
    started = time.process_time()
    action()
    return time.process_time() - started


def scale(options, count=100_000, classes=1000):
    """Made-up vectors around real ones. It leaves out the reads of the records and the writes."""
    rng, wang = np.random.default_rng(0), Pictures(options, "wang")
    labels, size = rng.integers(classes, size=count), wang.vectors.shape[1]
    steps = np.array_split(np.arange(count), count // 2048 + 1)

    def drawn(step):
        noise = unit(rng.standard_normal((len(step), size), np.float32))
        return as_bytes(wang.vectors[labels[step]] + 0.5 * noise)

    codes = np.concatenate(list(map(drawn, steps)))
    segments = (
        with_sketches(segment_of(rows, codes[rows])) for rows in np.array_split(np.arange(count), 4)
    )
    shard = Shard.of(Index.of(*segments))

    def learned():
        examples = in_turns(labels, rng)
        rest = unit(codes[:2000])
        return learn_classifier(unit(codes[examples]), labels[examples], rest, LOOK, None, rng)

    def in_steps(judge):
        return [len(judge(unit(codes[step]), labels[step])) for step in steps]

    def unlabelled():
        classifier = learned()
        in_steps(lambda vectors, _: classifier.probabilities(vectors))

    def strangers():
        judge = Outliers(unit(codes[:SAMPLE]), count, lambda v, n: nearest(shard, "v", v, n).scores)
        in_steps(lambda vectors, _: judge.confidences(vectors))

    model, pictures = CachedModel(Settings().model_cache, DEFAULT_MODEL).open(1), wang.paths[::100]
    print_header(f"{count:,} pictures in {classes:,} classes", "Work", "Processor seconds", "MB")
    for name, work in {
        "Learning": learned,
        "`unlabelled`": unlabelled,
        "`mislabelled`": lambda: in_steps(learned().doubts),
        "`outliers`": strangers,
        "A sample of 1,000": lambda: covering(unit(codes[:POOL]), 1000),
    }.items():
        seconds = timed(work)
        print_row(name, f"{seconds:.1f}", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10)
    model.embed_pictures([read(pictures[0])])
    seconds = timed(lambda: model.embed_pictures(list(map(read, pictures))))
    seconds += timed(lambda: [extract_features(read(p), "sift", "default") for p in pictures])
    print_row("Their features and embeddings", f"{seconds * count / len(pictures):.0f}", "")


def segment_of(entries, codes):
    zeros = np.zeros_like(entries)
    return Segment(entries, zeros, zeros, {}, {"v": codes}, {})


def main():
    parts = {each.__name__: each for each in (accuracy, outliers, blur, scale)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, metavar="DATA_DIR")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "label-vectors"))
    options = parser.parse_args()
    options.cache.mkdir(exist_ok=True)
    for name in options.only:
        parts[name](options)


if __name__ == "__main__":
    main()
