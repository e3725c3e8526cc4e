"""The one search box: words, meaning, and whether anything fits.

    python -m tests.benchmarks.words DATA_DIR [--only accuracy million]

DATA_DIR holds `captions`, `printed`, `corel11` and `groceries`. `accuracy` goes through the gateway
of a stack of its own, with the default model, under ids that say nothing. `million` runs in this
process. The model is taken from LOOKALIKE_MODEL_CACHE, or fetched.
"""

import argparse
import csv
import random
import re
import tempfile
import textwrap
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from lookalike.api.names import DEFAULT_MODEL
from lookalike.fields.column import BLOCK
from lookalike.fields.table import Block, Described, Table
from lookalike.index.rows import Index
from lookalike.index.segments import build_segment
from lookalike.index.shards import Shard
from lookalike.retrieval.model import Model
from lookalike.retrieval.ranking import Corpus, Options
from lookalike.retrieval.search import SearchMode
from lookalike.retrieval.words.printed import encode_print
from lookalike.retrieval.words.query import WordQuery
from lookalike.retrieval.words.ranking import by_evidence, rank_by_words
from lookalike.schemas import CollectionSettings
from lookalike.service.settings import Settings
from lookalike.signals.embedding.signal import SIGNAL as EMBEDDING
from lookalike.signals.signal import Setup
from lookalike.vision.decoding import decode
from lookalike_workers.upkeep.merge import MAX_ROWS
from tests.benchmarks.meaning import made_up_index, milliseconds
from tests.printing import pdf, shown
from tests.stack import Stack

NAME, PAGES, PER_KIND = "words", 30, 8
# Folders, with what a person would type for them. The produce is as near to the absent as any.
PRESENT = {
    "corel11": "cars castles dinosaurs dogs doors drinks flowers landscapes meals mountains",
    "groceries": "Aubergine Banana Carrots Garlic Leek Lemon Mango Plum Watermelon Zucchini",
}
ABSENT = """
    ambulance avocado banjo beaver bicycle broccoli cactus camel canoe chess cucumber drum eagle
    fox frog ginger glacier hammer harp kiwi koala ladder lighthouse mushroom owl parrot pineapple
    pumpkin rhinoceros rocket shark snail spinach strawberry telescope tent trumpet violin windmill
    zebra
"""


def read_captions(data):
    with (data / "captions/captions.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def transcriptions(data):
    return {p.with_suffix(".jpg"): p.read_text() for p in sorted((data / "printed").glob("*.txt"))}


def receipt_queries(data, common, rng):
    """For every second receipt, since the scores' scale was chosen on the others."""
    texts = transcriptions(data)
    words = {path: set(re.findall(r"[a-z]{4,}", text.lower())) for path, text in texts.items()}
    counts = Counter(word.lower() for each in (*words.values(), common) for word in each)
    rare, dated = [], []
    for path in list(texts)[1::2]:
        own = sorted(word for word in words[path] if counts[word] == 1)
        rare += [(word, path) for word in rng.sample(own, min(len(own), 8))]
        date = re.search(r"\d{1,4}[-/]\w{1,3}[-/]\d{2,4}", texts[path])
        total = re.search(r"TOTAL\D*(\d+\.\d\d)", texts[path])
        dated += [(f"{date[0]} {total[1]}", path)] if date and total else []
    return rare, dated


def accuracy(data):
    rng, captions = random.Random(0), read_captions(data)
    photos = [data / "captions/index" / row["id"] for row in captions]
    kinds = {
        kind.lower(): sorted(next((data / folder).glob(f"{part}/{kind}")).iterdir())[-PER_KIND:]
        for (folder, names), part in zip(PRESENT.items(), ("index", "queries"), strict=True)
        for kind in names.split()
    }
    of_kinds = [path for paths in kinds.values() for path in paths]
    files = {p: p.read_bytes() for p in [*photos, *of_kinds, *(data / "printed").glob("*.jpg")]}
    # Between them, these pages hold every word of every caption, in no order.
    common = [word for row in captions for word in row["en"].split() if word.isalpha()]
    rng.shuffle(common)
    for page in range(PAGES):
        files[page] = pdf(shown(textwrap.wrap(" ".join(common[page::PAGES]), 130), size=4))
    ids = {key: f"{rng.getrandbits(48):012x}" for key in files}
    rows = {ids[path]: {"set": 1} for path in of_kinds}

    with (
        tempfile.TemporaryDirectory() as home,
        Stack(
            Path(home),
            embedding_model=DEFAULT_MODEL,
            model_cache=Settings().model_cache,
            read_text=True,
        ) as stack,
    ):
        client = stack.client()
        client.add(NAME, [(ids[key], content) for key, content in files.items()], manifest=rows)
        client.wait_until_idle(NAME, timeout=3600)

        def search(text, **options):
            return client.search(NAME, text=text, **options).results

        def report(title, outcomes):
            print(f"{title}: {np.mean(outcomes):.3f} of {len(outcomes)}", flush=True)

        def first(title, cases, **options):
            report(title, [search(text, **options)[0].id == ids[key] for text, key in cases])

        rare, dated = receipt_queries(data, common, rng)
        for mode in ("auto", "similar"):
            first(f"A rare word finds its receipt first, {mode}", rare, mode=mode)
            first(f"Its date and total do, {mode}", dated, mode=mode)
        described = [(row["en"], path) for row, path in zip(captions, photos, strict=True)][500:]
        answers = [(search(text, limit=60), ids[path]) for text, path in described]
        report("A caption finds its photo first", [found[0].id == own for found, own in answers])
        first("The same by meaning alone", described, mode="similar")
        report("Its photo fits", [own in {r.id for r in found if r.fits} for found, own in answers])

        def fitting(text):
            return {each.id for each in search(text, filter={"set": 1}, limit=60) if each.fits}

        report("Absent kinds for which nothing fits", [not fitting(k) for k in ABSENT.split()])
        codes = [f"XY-{rng.randrange(10**5)}" for _ in range(20)]
        codes += [f"{day}/02/2011 {rng.randrange(900)}.37" for day in range(1, 21)]
        report("Absent codes, dates and totals, likewise", [not search(c)[0].fits for c in codes])
        found = {kind: fitting(kind) for kind in kinds}
        report(
            "Present kinds' pictures that fit",
            [ids[p] in found[k] for k in kinds for p in kinds[k]],
        )

        sample = rng.sample(described, 50)
        skus = [(f"AB-{99400 + n}", path) for n, (_, path) in enumerate(sample)]
        for (caption, path), (sku, _) in zip(sample, skus, strict=True):
            client.update(NAME, ids[path], metadata={"caption": caption, "sku": sku})
        first(
            "An exact id, caption or SKU is first",
            [*sample, *skus, *((ids[p], p) for _, p in sample)],
        )


def million(data):
    """Every file has a caption, and one in ten is a receipt. One block and segment repeat."""
    setup = Setup(CollectionSettings(embedding_model=DEFAULT_MODEL), Settings().model_cache)
    captions, receipts = read_captions(data), list(transcriptions(data).values())
    pictures = []
    for row in captions[:200]:
        with (data / "captions/index" / row["id"]).open("rb") as file:
            pictures.append(decode(file))
    real = np.stack([each.vector for each in EMBEDDING.compute(pictures, setup)])
    (vectors,) = made_up_index(real, MAX_ROWS).segments
    pages = [encode_print(t.splitlines(), np.zeros((0, 4, 2))) for t in ["", *receipts]]
    printed = build_segment(
        {n: pages[0 if n % 10 else 1 + n // 10 % len(receipts)] for n in range(MAX_ROWS)}
    )
    one = replace(vectors, postings=printed.postings, lists=printed.lists)
    index = Index.of(*(replace(one, entries=one.entries + n) for n in range(0, 2**20, MAX_ROWS)))
    notes = {
        n: Described(f"{1990 + n % 30}/DSC{n:05}.jpg", None, {"caption": captions[n % 1000]["en"]})
        for n in range(BLOCK)
    }
    column = Block(notes=notes).noted_words
    table = Table([Block({("id", "words"): ""})] * (2**20 // BLOCK), lambda k: [column] * len(k))
    shard = Shard(index, index.alive, entries_with=table.entries_with)

    def search(text, by_words):
        query = WordQuery.of(text)
        rankers = [partial(rank_by_words, query, len(index))] if by_words else []
        rankers.append(EMBEDDING.text_ranker(EMBEDDING.describe_text(text, setup)))
        mode = SearchMode(rankers, partial(by_evidence, query))
        mode.search(Corpus(shard, Model(None, None), None), None, Options(20))

    search("warm up", by_words=True)
    for title, texts in {
        "Captions": [row["en"] for row in captions[:30]],
        "Common words": ["dog", "man", "red shirt", "girl on the beach", "total", "2003 snow"] * 3,
        "Names": [f"DSC{n:05}.jpg" for n in range(1000, 1015)],
    }.items():
        both, alone = (milliseconds(partial(search, by_words=w), texts) for w in (True, False))
        print(f"{title}: {both:.0f} ms, by meaning alone {alone:.0f}: {both / alone:.2f} times")


def main():
    measures = {each.__name__: each for each in (accuracy, million)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=measures, default=list(measures))
    options = parser.parse_args()
    for name in options.only:
        measures[name](options.data)


if __name__ == "__main__":
    main()
