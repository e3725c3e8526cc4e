"""Where downloads are kept."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def downloads_folder(home: Path) -> Path:
    """The user's cache, even if it is read-only. If it cannot be made, a folder in `home`."""
    cache = user_cache_path("lookalike")
    existing = next(filter(os.path.exists, (cache, *cache.parents)))
    usable = existing == cache or os.access(existing, os.W_OK | os.X_OK)
    return cache if usable else home / "downloads"
