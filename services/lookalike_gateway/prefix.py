"""Serving under a proxy's path prefix, as at https://example.com/lookalike/."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from lookalike.service.settings import PATH_PREFIX


@dataclass(frozen=True)
class UnderPrefix:
    """Makes the prefix Flask's `script_root`, whether or not the proxy has cut it off the path.

    Anyone can send the header, but it changes only the paths in that sender's own answer.
    """

    app: WSGIApplication
    setting: str

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        told = environ.get("HTTP_X_FORWARDED_PREFIX", "")
        prefix = (self.setting or (told if re.fullmatch(PATH_PREFIX, told) else "")).rstrip("/")
        if prefix:
            environ["SCRIPT_NAME"] = prefix
            if (environ["PATH_INFO"] + "/").startswith(prefix + "/"):
                environ["PATH_INFO"] = environ["PATH_INFO"].removeprefix(prefix)
        return self.app(environ, start_response)
