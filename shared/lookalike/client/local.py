"""Where the service is: named in the settings, or else the local stack."""

from lookalike.api.errors import LookalikeError
from lookalike.service.settings import Settings

URL_FILE = "url"
"""In the home, from `lookalike up` until `lookalike down`."""
KEY_FILE = "api-key"


def find_service(url: str | None, key: str | None, settings: Settings) -> tuple[str, str | None]:
    """The URL to call and the key to send. The local stack's key goes to no other URL."""
    url, key = url or settings.url, key or settings.api_key
    if url and key:
        return url.rstrip("/"), key
    try:
        local = (settings.home / URL_FILE).read_text()
    except FileNotFoundError:
        local = None
    url = url or local
    if not url:
        raise LookalikeError(
            "not_running",
            f"Lookalike is not running in {settings.home}. "
            "Start it with `lookalike up`, or name a service with LOOKALIKE_URL.",
        )
    url = url.rstrip("/")
    # Another program may listen on the same port of localhost's other address, ::1.
    if local and url.replace("//localhost:", "//127.0.0.1:", 1) == local:
        return local, key or (settings.home / KEY_FILE).read_text()
    return url, key
