"""Signed addresses: putting them in an answer, and letting them in."""

from collections.abc import Callable
from urllib.parse import parse_qsl, quote, unquote, urlencode

from flask import Response, after_this_request, g, request
from pydantic import BaseModel, Field
from werkzeug.datastructures import ImmutableMultiDict

from lookalike.storage.access.signatures import Signatures, Signed
from lookalike.storage.files.catalog import Catalog, image_not_found
from lookalike_gateway.context import collection_store, store


class Signing(BaseModel):
    signed: bool = Field(
        False, description="Give thumbnails, previews and videos addresses that need no key."
    )


def signer() -> Callable[[str, str], str] | None:
    """If the request asks for it, what signs an address, given the SHA-256 of its file."""
    if not Signing.model_validate({"signed": _take("signed") or False}).signed:
        return None
    signatures = Signatures.of(store())

    def sign(address: str, sha256: str) -> str:
        path, _, query = address.partition("?")
        signature = signatures.sign(g.key_hash, _spelled(unquote(path), parse_qsl(query)), sha256)
        return f"{address}{'&' if query else '?'}signature={signature}"

    return sign


def presented() -> Signed | None:
    """What the request's signature stands for, if it has one. Raises for one that is not valid."""
    if request.method not in ("GET", "HEAD") or (signature := _take("signature")) is None:
        return None
    address = _spelled(request.path, list(request.args.items(multi=True)))
    return Signatures.of(store()).check(address, signature)


def admit(signed: Signed) -> None:
    """See that the file is still the same, and let any site show it."""
    names = request.view_args or {}
    upload = Catalog(collection_store(names["collection"])).current(names["id"])
    if not upload.sha256.startswith(signed.version):
        raise image_not_found(names["id"])

    @after_this_request
    def open_to_other_sites(response: Response) -> Response:
        if response.status_code < 400:
            response.headers["Cache-Control"] = f"private, max-age={signed.seconds_left}"
            response.headers["Cross-Origin-Resource-Policy"] = "cross-origin"
            response.headers["Access-Control-Allow-Origin"] = "*"
        return response


def _take(name: str) -> str | None:
    """Take a parameter out of the URL, since a route refuses those that it does not know."""
    value, pairs = request.args.get(name), request.args.items(multi=True)
    request.args = ImmutableMultiDict([pair for pair in pairs if pair[0] != name])
    return value


def _spelled(path: str, parameters: list[tuple[str, str]]) -> str:
    """An address in one spelling, however a browser or a proxy has escaped it."""
    return f"{quote(path)}?{urlencode(sorted(parameters))}"
