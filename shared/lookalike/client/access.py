"""The client's methods for keys, shares, sessions and readiness."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any
from urllib.parse import quote, urlencode

from lookalike.api.names import Role
from lookalike.client.connection import body, route
from lookalike.client.jobs import JobMethods
from lookalike.client.searches import form_fields
from lookalike.schemas import (
    Filter,
    Key,
    KeyRequest,
    Link,
    NewKey,
    Page,
    Readiness,
    Session,
    Share,
    ShareRequest,
)


class AccessMethods(JobMethods):
    def me(self) -> Key:
        """What this client's key may do."""
        return self._connection.call(Key, "GET", route("me"))

    def keys(self) -> Iterator[Key]:
        return self._connection.pages(Page[Key], route("keys"))

    def create_key(
        self,
        name: str = "",
        *,
        role: Role = "search",
        collection: str | None = None,
        collections: Sequence[str] | None = None,
        filter: Filter | None = None,
        expires_at: datetime | None = None,
    ) -> NewKey:
        request = body(
            KeyRequest,
            name=name,
            role=role,
            collection=collection,
            collections=collections,
            filter=filter,
            expires_at=expires_at,
        )
        return self._connection.call(NewKey, "POST", route("keys"), json=request, repeatable=False)

    def revoke_key(self, id: str) -> None:
        self._connection.send("DELETE", route("keys", id), repeatable=False)

    def share(
        self,
        collection: str,
        ids: Sequence[str] | None = None,
        *,
        filter: Filter | None = None,
        name: str = "",
        expires_at: datetime | None = None,
    ) -> Share:
        """A key that sees only these pictures. Its `url` opens them in a browser."""
        request = body(ShareRequest, ids=ids, filter=filter, name=name, expires_at=expires_at)
        path = route("collections", collection, "shares")
        made = self._connection.call(Share, "POST", path, json=request, repeatable=False)
        return made.model_copy(update={"url": f"{self.url}/#{made.url.partition('#')[2]}"})

    def shares(self, collection: str) -> Iterator[Key]:
        return self._connection.pages(Page[Key], route("collections", collection, "shares"))

    def revoke_share(self, collection: str, id: str) -> None:
        path = route("collections", collection, "shares", id)
        self._connection.send("DELETE", path, repeatable=False)

    def sessions(self) -> Iterator[Session]:
        """The browsers that are signed in."""
        return self._connection.pages(Page[Session], route("sessions"))

    def revoke_session(self, id: str) -> None:
        self._connection.send("DELETE", route("sessions", id), repeatable=False)

    def revoke_all_sessions(self) -> None:
        self._connection.send("DELETE", route("sessions"))

    def sign_in_link(self, image: bytes | None = None, /, **view: Any) -> str:
        """A link that signs a browser in, once. `view` is what the page shows, with `image`."""
        files = None if image is None else {"image": ("query", image)}
        link = self._connection.call(Link, "POST", route("links"), files=files)
        state = form_fields(view) | {"sign-in": link.code}
        return f"{self.url}/#{urlencode(state, doseq=True, quote_via=quote)}"

    def readiness(self) -> Readiness:
        return self._connection.parse(Readiness, self._connection.send_once("GET", "/readyz"))
