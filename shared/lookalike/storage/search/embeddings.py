"""Which files have their embedding in the index: a bit for each entry, kept for each encoder."""

from collections.abc import Mapping
from dataclasses import dataclass

from lookalike.storage.layout import collection_key, embedded_key
from lookalike.storage.servers.store import Store
from lookalike.storage.servers.transaction import Transaction


@dataclass(frozen=True)
class EmbeddedEntries:
    store: Store
    uid: str
    encoder: int

    def mark(self, tx: Transaction, embedded: Mapping[int, bool]) -> None:
        """In the transaction that adds these entries' rows."""
        for entry, has in embedded.items():
            tx.do("SETBIT", embedded_key(self.uid, self.encoder), entry, int(has))

    def forget(self, tx: Transaction) -> None:
        tx.do("UNLINK", embedded_key(self.uid, self.encoder))

    def missing(self) -> bytes:
        """A bitmap of the living entries that lack it."""
        keys = collection_key(self.uid, "live"), embedded_key(self.uid, self.encoder)
        live, embedded = (bits or b"" for bits in self.store.binary("MGET", *keys))
        lacking = int.from_bytes(live, "little") & ~int.from_bytes(embedded, "little")
        return lacking.to_bytes(len(live), "little")

    def count_missing(self) -> int:
        return int.from_bytes(self.missing()).bit_count()
