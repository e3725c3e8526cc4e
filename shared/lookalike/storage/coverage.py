"""Which files have a signal in the index: a bit for each entry, by encoder and version."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from lookalike.storage.layout import collection_key, coverage_key
from lookalike.storage.servers.store import Store
from lookalike.storage.servers.transaction import Transaction


@dataclass(frozen=True)
class Gaps:
    """Bitmaps of the living entries that lack a signal."""

    lacking: bytes
    wanted: bytes
    """Those of them for which it has not failed."""

    @property
    def count(self) -> int:
        return int.from_bytes(self.lacking).bit_count()

    @property
    def count_wanted(self) -> int:
        return int.from_bytes(self.wanted).bit_count()


@dataclass(frozen=True)
class SignalCoverage:
    store: Store
    uid: str
    encoder: int
    kind: str
    narrow: Callable[[bytes], bytes]
    """Leaves the entries that the asking key may not see out of a bitmap."""

    def mark(self, tx: Transaction, has: Mapping[int, bool]) -> None:
        """In the transaction that adds these entries' rows."""
        for entry, value in has.items():
            tx.do("SETBIT", self.key("covered"), entry, int(value))

    def fail(self, tx: Transaction, entries: Iterable[int]) -> None:
        """They are not tried again under this encoder, and so only after a retrain."""
        for entry in entries:
            tx.do("SETBIT", self.key("failed"), entry, 1)

    def forget(self, tx: Transaction) -> None:
        tx.do("UNLINK", self.key("covered"), self.key("failed"))

    def gaps(self) -> Gaps:
        keys = collection_key(self.uid, "live"), self.key("covered"), self.key("failed")
        found = [bits or b"" for bits in self.store.binary("MGET", *keys)]
        live, covered, failed = (int.from_bytes(bits, "little") for bits in found)
        masks = live & ~covered, live & ~covered & ~failed
        return Gaps(*(self.narrow(mask.to_bytes(len(found[0]), "little")) for mask in masks))

    def key(self, part: str) -> str:
        return coverage_key(self.uid, part, self.encoder, self.kind)
