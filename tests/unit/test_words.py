"""Search by words, on an index that is built here."""

import random
import time
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from lookalike.fields.column import Column
from lookalike.fields.table import Block, Described, Table
from lookalike.fields.words import searched_texts
from lookalike.index.partition import cut
from lookalike.index.rows import Index
from lookalike.index.segments import build_segment, merge_segments
from lookalike.index.shards import Shard
from lookalike.index.vectors import encode_vector
from lookalike.index.wire import answer_request, read_answer, write_request
from lookalike.retrieval.hits import Hit, rows_of
from lookalike.retrieval.look.space import Space
from lookalike.retrieval.ranking import Corpus, Options, Ranking, Search
from lookalike.retrieval.search import SearchMode
from lookalike.retrieval.words.found import with_found
from lookalike.retrieval.words.printed import encode_print, print_of
from lookalike.retrieval.words.query import WordQuery
from lookalike.retrieval.words.ranking import by_evidence, fitting_first, rank_by_words
from lookalike.service.shares import Share
from lookalike.signals.embedding.ranking import COLUMN, dct_rotate, fitting, rank_by_text


def page(text):
    lines = text.splitlines()
    return encode_print(lines, np.arange(len(lines) * 8, dtype=np.float32))


class Library:
    """`files` gives each id its fields. The one named `print` lists its pages."""

    def __init__(self, files):
        self.files = [
            Described(name, None, {k: v for k, v in fields.items() if k != "print"})
            for name, fields in files.items()
        ]
        pages = [list(map(page, each.get("print", [""]))) for each in files.values()]
        segments = [build_segment({entry: rows}) for entry, rows in enumerate(pages)]
        self.segment = merge_segments(segments, [np.ones(len(each), bool) for each in segments])
        self.shards = self.shard(self.segment)

    def shard(self, segment):
        index, table = Index.of(segment), Table.of(self.files)
        return Shard(index, index.alive, entries_with=table.entries_with)

    def search(self, text, *others):
        query = WordQuery.of(text)
        rankers = [partial(rank_by_words, query, len(self.files)), *others]
        mode = SearchMode(rankers, partial(by_evidence, query))
        hits = mode.search(Corpus(self.shards, None, None), None, Options(100)).hits
        return fitting_first(
            [
                with_found(hit, query, searched_texts(*self.files[hit.entry][::2]), *printed)
                for hit, printed in zip(hits, print_of(self.shards, rows_of(hits)), strict=True)
            ]
        )

    def fitting(self, text, *others):
        return [self.files[hit.entry].id for hit in self.search(text, *others) if hit.fits]


@pytest.fixture(scope="module")
def library():
    return Library(
        {
            "2019/SummerParty/DSC01273.jpg": {
                "file.width": 4000,
                "file.make": "Apple",
                "quality.sharpness": 0.625,
                "file.taken": "2019-06-29T20:30:00",
            },
            "shop/boot.png": {"sku": "AB-99417", "label": "Boots", "stock": 77, "Item No.": 4711},
            "shop/other.png": {
                "sku": "AB-12",
                "note": "replaces 99417",
                "tags": ["Øre", {"a": "deep"}],
            },
            "köln.jpg": {"caption": "Grüße aus Köln, by O'Brien", "on": True},
            "tower.jpg": {"caption": "東京タワーの夜景"},
            "kyoto.jpg": {"caption": "京都の東"},
            "bill.pdf": {
                "print": ["Corner Café\nTOTAL 12.50\n18/05/18", "Thank you for your cus-\ntom"]
            },
            "other bill.pdf": {"print": ["12 items, 50 each\n05/18 $1,250.00"]},
            "cars.jpg": {"caption": "a red car and a car wash"},
            "wash.jpg": {"caption": "the red car wash"},
            "IMG_12.jpg": {},
            "IMG_0012.jpg": {},
            "img_0012.JPG": {},
        }
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1273", ["2019/SummerParty/DSC01273.jpg"]),
        ("party 2019", ["2019/SummerParty/DSC01273.jpg"]),
        ("SUMMERPARTY 2019-06-29", ["2019/SummerParty/DSC01273.jpg"]),
        ("29.06.2019", ["2019/SummerParty/DSC01273.jpg"]),
        ("6/29/2019", ["2019/SummerParty/DSC01273.jpg"]),
        ("28.06.2019", []),
        ("1250", ["other bill.pdf"]),
        ("4000", []),
        ("apple", []),
        ("625", []),
        ("4711", ["shop/boot.png"]),
        ("ab-99417", ["shop/boot.png"]),
        ("ＡＢ99417", ["shop/boot.png"]),  # noqa: RUF001
        ("boots 77", ["shop/boot.png"]),
        ("ore deep", ["shop/other.png"]),
        ("KOLN grusse obrien", ["köln.jpg"]),
        ("ko\u0308ln", ["köln.jpg"]),
        ("true", []),
        ("東京", ["tower.jpg"]),
        ("東京夜景", ["tower.jpg"]),
        ("12.50 18/05/18", ["bill.pdf"]),
        ("cafe bill", ["bill.pdf"]),
        ("bill custom", ["bill.pdf"]),
        ('"café total"', ["bill.pdf"]),
        ('"total café"', []),
        ("\u201cred car wash\u201d", ["wash.jpg"]),
        ("wash car red", ["cars.jpg", "wash.jpg"]),
        ("red car wash zebra", []),
        ("?!", []),
    ],
)
def test_what_fits_a_text(library, text, expected):
    assert sorted(library.fitting(text)) == expected


@pytest.mark.parametrize("name", ["IMG_12.jpg", "IMG_0012.jpg", "img_0012.JPG"])
def test_the_exact_name_is_first_among_those_with_the_same_words(library, name):
    assert library.fitting(name)[0] == library.fitting(name[:-4])[0] == name


def test_a_hit_says_where_its_words_are(library):
    def places(text):
        hit = library.search(text)[0]
        return hit.part, [
            (f.field, [f.text[a:b] for a, b in f.spans], f.outline) for f in hit.found
        ]

    assert places("koln grusse") == (0, [("caption", ["Grüße", "Köln"], None)])
    assert places("12.50") == (0, [("text", ["12.50"], [(8, 9), (10, 11), (12, 13), (14, 15)])])
    part, found = places("custom")
    assert (part, [spans for _, spans, _ in found]) == (1, [["cus-"], ["tom"]])


def test_the_places_on_a_page_of_very_many_lines_are_found_quickly():
    library, started = Library({"a": {"print": ["1\n" * 15_000]}}), time.process_time()
    assert len(library.search("1")[0].found) == 20
    assert time.process_time() - started < 5


def test_no_score_passes_one():
    caption = "the night ferry leaves the old harbour of Tromsø under a sky full of green light"
    library = Library({"a": {"caption": caption}, "b": {}})
    assert 0.9 < library.search(caption, lambda _: Ranking([Hit(0, 0.2)]))[0].score <= 1


def test_a_photo_that_fits_leads_a_page_that_mentions_it_and_one_that_does_not_fit_follows():
    library = Library({"a": {"print": ["the dog was out " * 3]}, "b": {}, "c": {}})

    def meaning(_):
        return Ranking([Hit(1, 0.175, fits=True), Hit(2, 0.17), Hit(0, 0.12)])

    hits = library.search("dog", meaning)
    assert [(hit.entry, hit.fits) for hit in hits] == [(1, True), (0, True), (2, False)]
    assert sorted(hits, key=lambda hit: -hit.score) == hits
    assert library.fitting('"dog"', meaning) == ["a"]


def test_a_page_gains_for_a_phrase_and_not_for_a_few_neighbours_by_chance():
    library = Library(
        {"a": {"print": ["on a bus sits a man"]}, "b": {"print": ["a man sits on a bus"]}}
    )
    phrase, scattered = library.search("a man sits on a bus")
    assert (phrase.entry, scattered.score < 0.06 < phrase.score) == (1, True)


def test_a_broad_text_has_a_lower_bar_and_others_fit_only_beside_one_that_reaches_it():
    cosines = np.array([0.11, 0.1, 0.05])
    assert fitting(cosines, 0.11, 0.9).tolist() == [True, True, False]
    assert not (fitting(cosines, 0.11, 0.8) | fitting(cosines, 0.11, 0.95)).any()
    assert fitting(cosines, 0.13, 0.8).tolist() == [True, True, False]


@pytest.mark.parametrize("best", [0.115, 0.125, 0.2])
def test_a_filter_changes_no_pictures_fit(best):
    text, cosines = np.eye(768, dtype=np.float32)[0], (best, 0.11, 0.05)
    vectors = [c * text + (1 - c * c) ** 0.5 * np.roll(text, 1) for c in cosines]
    rows = {n: encode_vector(COLUMN, dct_rotate(each)) for n, each in enumerate(vectors)}
    everything = Shard.of(Index.of(build_segment(rows)))
    model = SimpleNamespace(space=Space(COLUMN, 0 * text))

    def fits(shard, unfiltered):
        search = Search(Corpus(shard, model, None, unfiltered=unfiltered), None, Options())
        return [hit.fits for hit in rank_by_text(text, 0, search).hits]

    filtered = Shard(everything.index, np.array([False, True, True]))
    assert fits(filtered, everything) == fits(everything, None)[1:] == [best == 0.125, False]


def test_a_date_is_found_whichever_way_round_it_is_typed():
    library = Library({"a": {"print": ["14.07.1987"]}, "b": {"day": "1987-07-14"}, "c": {}})
    assert (
        sorted(library.fitting("1987-07-14")) == sorted(library.fitting("14.7.1987")) == ["a", "b"]
    )


def test_a_date_does_not_find_the_one_with_its_day_and_month_exchanged():
    library = Library({"a": {"print": ["03.05.2024"]}, "b": {"day": "2024-05-03"}})
    assert library.fitting("2024-03-05") == []


class Apart:
    """Three shards, each of which gets its lookups as bytes."""

    def __init__(self, library):
        self.parts = [library.shard(cut(library.segment, Share(n, 3))) for n in (1, 2, 3)]
        self.fetch, self.owners = library.shards.fetch, library.shards.owners

    def ask(self, function, *args):
        request = write_request(function, *args)
        return [read_answer(function, answer_request(each, *request)) for each in self.parts]


@pytest.mark.parametrize("seed", range(3))
def test_exactly_the_files_with_all_words_fit_on_one_shard_or_several(seed):
    rng, words = random.Random(seed), ["ash", "birch", "cedar", "elm", "fir", "oak", "7", "12"]

    def some():
        return " ".join(rng.choices(words, k=rng.randrange(4)))

    files = {
        f"f{'x' * n}": {"note": some(), "print": [some() for _ in range(rng.randint(1, 3))]}
        for n in range(40)
    }
    library = Library(files)
    for shards in (library.shards, Apart(library)):
        library.shards = shards
        for asked in (rng.sample(words, rng.randint(1, 3)) for _ in range(10)):
            expected = [
                name
                for name, file in files.items()
                if any(set(asked) <= set(f"{file['note']} {p}".split()) for p in file["print"])
            ]
            assert sorted(library.fitting(" ".join(asked))) == expected


def test_a_fold_keeps_the_words_of_living_files_and_no_others():
    def fold(columns, notes):
        block = Block({name: str(name) for name in columns}, notes)
        folded = columns | dict(block.folded({str(name): c for name, c in columns.items()}))
        return {name: Column.load(c.dump()) for name, c in folded.items() if c}

    kept, edited = Described("a.jpg", None, {"x": "one two"}), Described("c.jpg", None, {"x": 5})
    first = fold({}, {0: kept, 1: Described("secret.jpg", None, {}), 2: kept._replace(id="c.jpg")})
    after, direct = fold(first, {1: None, 2: edited}), fold({}, {0: kept, 2: edited})
    assert after["id", "words"].dump() == direct["id", "words"].dump()
