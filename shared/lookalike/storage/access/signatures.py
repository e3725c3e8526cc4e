"""Signatures that let an address stand in for a key, for one thing and a short time."""

import hashlib
import secrets
import time
from dataclasses import dataclass
from typing import NamedTuple

from itsdangerous import BadSignature, Signer

from lookalike.api.errors import LookalikeError
from lookalike.storage.access.keys import admin_hash
from lookalike.storage.layout import PAIRING
from lookalike.storage.servers.store import Store

# An address stays the same for one period, so that browsers can cache it, and ends with the next.
_PERIOD_SECONDS = 3600
# The admin key may be guessable from its hash, unlike the random ones, so that hash is never shown.
_ADMIN = "admin"
_VERSION_LENGTH = 12


class Signed(NamedTuple):
    secret_hash: str
    """Of the key or the session that asked for the address."""
    seconds_left: int
    version: str
    """How the SHA-256 of the file begins, since another file may take its id."""


@dataclass(frozen=True)
class Signatures:
    secret: str
    admin_hash: str

    @classmethod
    def of(cls, store: Store) -> "Signatures":
        """The secret is in Redis, where every gateway finds it."""
        while not (secret := store.redis("HGET", PAIRING, "signing")):
            store.redis("HSETNX", PAIRING, "signing", secrets.token_hex(32))
        return cls(secret, admin_hash(store))

    def sign(self, secret_hash: str, address: str, sha256: str) -> str:
        holder = _ADMIN if secret_hash == self.admin_hash else secret_hash
        ends = (int(time.time()) // _PERIOD_SECONDS + 2) * _PERIOD_SECONDS
        claims = f"{holder}.{ends}.{sha256[:_VERSION_LENGTH]}"
        return self._signer(address).sign(claims).decode()

    def check(self, address: str, signature: str) -> Signed:
        try:
            holder, ends, version = self._signer(address).unsign(signature).decode().split(".")
        except BadSignature:
            raise LookalikeError("unauthorized", "The signature is not for this address.") from None
        if (seconds_left := int(ends) - int(time.time())) <= 0:
            raise LookalikeError("unauthorized", "This address has expired. Ask for a new one.")
        return Signed(self.admin_hash if holder == _ADMIN else holder, seconds_left, version)

    def _signer(self, address: str) -> Signer:
        # With its hash in the salt, what an admin key has signed ends when that key is replaced.
        salt = self.admin_hash + address
        return Signer(self.secret, salt, key_derivation="hmac", digest_method=hashlib.sha256)
