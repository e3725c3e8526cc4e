"""What write_2.py asked the old release, and what the test asks this one."""

import json

from tests.api import Api, picture

# The seeds of a document's pages.
PAGES = (6, 7)
TEXTS = ("a dog on a beach", "red green blue")
FILTERS = (
    {"label": "odd"},
    {"price": {"gt": 2}},
    {"place": "Oslo"},
    {"file.make": "Acme"},
)
# By collection, the seeds of the pictures to search for.
QUERIES = {"photos": (3, 0, 1, 2, 4, 5, 7, 9, 10, 11), "archive": (20, 21, 22)}


def drawn(seed):
    """Small, since most of what is saved grows with the keypoints. A page must be larger."""
    return picture(seed, (160, 120) if seed in PAGES else (64, 48))


def answers(stack, kind, name=None):
    """Of the collection `kind`, or of a copy of it that has another `name`."""
    with Api(stack, name or kind) as api:
        found = {
            "listing": list(api.listing("images")),
            "filters": [api.ids(filter=json.dumps(each)) for each in FILTERS],
            "pictures": {str(seed): confirmed(api, seed) for seed in QUERIES[kind]},
            "modes": {
                mode: api.found(drawn(QUERIES[kind][0]), mode=mode, filter='{"place": "Oslo"}')[:1]
                for mode in ("match", "similar", "tfidf", "objects")
            },
        }
        found["texts"] = {
            text: {each["id"]: each["score"] for each in api.search(text=text)["results"]}
            for text in (TEXTS if kind == "photos" else ())
        }
    return found


def confirmed(api, seed):
    """The verdict and the page of each file in which a search finds this picture."""
    return {
        each["id"]: [each["verdict"], (each["part"] or {}).get("page")]
        for each in api.search(drawn(seed))["results"]
        if each["verdict"] != "similar"
    }
