"""Results as a notebook shows them. Ids and labels come from anyone, so all text is escaped."""

import base64
from collections.abc import Callable
from contextlib import suppress
from html import escape

from pydantic import BaseModel

from lookalike.api.errors import LookalikeError


class Pictured(BaseModel):
    # A slot, so that copies, pickles and comparisons know nothing of the client.
    __slots__ = ("_thumbnail",)

    def show_with(self, thumbnail: Callable[[], bytes]) -> None:
        """Say how the thumbnail is fetched, should it be shown."""
        object.__setattr__(self, "_thumbnail", thumbnail)

    def _figure(self, *lines: str) -> str:
        """The thumbnail lies in the HTML, so that a saved notebook holds no key."""
        picture = ""
        # httpx raises RuntimeError once its client is closed.
        with suppress(AttributeError, LookalikeError, RuntimeError):
            data = base64.b64encode(object.__getattribute__(self, "_thumbnail")()).decode()
            picture = f'<img src="data:image/jpeg;base64,{data}" alt="" style="max-height:160px">'
        style = (
            "display:inline-block;width:170px;margin:6px;vertical-align:top;overflow-wrap:anywhere"
        )
        caption = "<br>".join(map(escape, filter(None, lines)))
        return f'<figure style="{style}">{picture}<figcaption>{caption}</figcaption></figure>'
