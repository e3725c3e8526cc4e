"""The first release's data, as the speed benchmark takes it."""

from functools import partial

from tests.old_formats import installation
from tests.old_formats.installation import PARTS, put_back

__all__ = ["PARTS", "put_back", "stored_files"]

stored_files = partial(installation.stored_files, 1)
