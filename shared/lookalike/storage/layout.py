"""Every Redis key and object path. docs/storage.md says what each one holds.

Users' text never becomes part of a key or a path: a collection goes by its uid, and an image by
the SHA-256 of its id.
"""

import hashlib
from dataclasses import dataclass
from typing import Literal, NamedTuple

# Redis: the installation
INSTALLATION = "installation"
COLLECTIONS = "collections"
JOBS = "jobs"
API_KEYS = "keys"
SESSIONS = "sessions"
WATCHERS = "watchers"
WEBHOOKS = "webhooks"
UNREPORTED = "unreported"
COUNTERS = "counters"
DOOMED = "doomed"
PAIRING = "pairing"
REBUILDING = "rebuilding"
COMPACTED = "compacted"
STATE_PATTERNS = (
    *(COLLECTIONS, JOBS, API_KEYS, SESSIONS, DOOMED, WATCHERS, WEBHOOKS, UNREPORTED),
    *("collection:*", "job:*", "lanes:*", "work:*", "webhook:*"),
)
"""All that must go when Redis cannot be trusted."""

# The object store
FORMAT_PATH = "format"
MARKS_PATH = "marks/"
API_KEYS_PATH = "keys/"
WEBHOOKS_PATH = "webhooks/"
COLLECTIONS_PATH = "collections/"
QUERIES_PATH = "queries/"
PLANS_PATH = "plans/"

CollectionPart = Literal[
    "state",
    "records",
    "ids",
    "entries",
    "live",
    "labels",
    "model-labels",
    "given-labels",
    "twins",
    "moved",
    "alerts",
    "alert-order",
    "bin",
    "bin-order",
    "bin-expiring",
    "blocks",
    "columns",
    "segments",
    "bundles",
    "barriers",
    "plans",
    "cursors",
    "stamps",
    "unsettled",
    "waiting",
    "jobs",
    "active",
    "retrains",
    "scans",
]
ScanPart = Literal["items", "notes", "groups", "anchors", "seen", "seen-against", "findings"]
Folder = Literal["settings", "images", "bundles", "index", "alerts"]


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def collection_key(uid: str, part: CollectionPart | Literal["*"]) -> str:
    return f"collection:{uid}:{part}"


def postings_key(uid: str, segment: int) -> str:
    return f"collection:{uid}:postings:{segment}"


def notes_key(uid: str, block: int) -> str:
    return f"collection:{uid}:notes:{block}"


def scan_key(uid: str, job: str, part: ScanPart) -> str:
    return f"collection:{uid}:scan:{job}:{part}"


def coverage_key(uid: str, part: str, encoder: int, kind: str) -> str:
    return f"collection:{uid}:{part}:{encoder}:{kind}"


def deferred_key(uid: str, watch: str) -> str:
    return f"collection:{uid}:deferred:{watch}"


def webhook_key(webhook: str) -> str:
    return f"webhook:{webhook}"


def job_key(
    job: str, part: Literal["state", "items", "order", "changes", "unsent", "sidecars", "stems"]
) -> str:
    return f"job:{job}:{part}"


def lanes_key(pool: str) -> str:
    return f"lanes:{pool}"


def work_key(lane: str, part: Literal["due", "leases", "attempts", "again"]) -> str:
    """The ledger's scripts build the same keys."""
    return f"work:{lane}:{part}"


def plan_path(name: str, plan: str) -> str:
    """By the collection's name, since it may not exist yet."""
    return f"{PLANS_PATH}{digest(name)}/{plan}"


def collection_path(uid: str, folder: Folder | None = None) -> str:
    return f"{COLLECTIONS_PATH}{uid}/" + (f"{folder}/" if folder else "")


@dataclass(frozen=True)
class Place:
    """A folder of a collection. Its objects are named `NUMBER.KIND`, and written once.

    Those of a file's second and later parts are named `NUMBER.KIND.PART`.
    """

    uid: str
    folder: Folder
    image: str = ""
    """Within `images`, the digest of one image's id."""

    @property
    def prefix(self) -> str:
        return collection_path(self.uid, self.folder) + (f"{self.image}/" if self.image else "")

    def path(self, number: int, kind: str, part: int = 0) -> str:
        return f"{self.prefix}{number:012d}.{kind}" + (f".{part}" if part else "")


class Name(NamedTuple):
    """A path made by `Place.path`, taken apart. All parts of a file have the same name."""

    parent: str
    number: int
    kind: str

    @classmethod
    def of(cls, path: str) -> "Name":
        *_, parent, name = path.split("/")
        number, _, rest = name.partition(".")
        return cls(parent, int(number), rest.partition(".")[0])
