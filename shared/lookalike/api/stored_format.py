"""The version of everything that is stored. docs/storage.md describes it."""

from lookalike.api.errors import LookalikeError

FORMAT = 3


def check_format(found: int) -> None:
    if found > FORMAT:
        raise LookalikeError(
            "newer_format",
            f"This data is in format {found}, and this release of Lookalike reads up to format "
            f"{FORMAT}. Upgrade Lookalike to open it.",
        )
