"""What the HTTP API takes and gives. The gateway, the workers and the client all share these."""

from lookalike.schemas.access import *  # noqa: F403
from lookalike.schemas.adding import *  # noqa: F403
from lookalike.schemas.backups import *  # noqa: F403
from lookalike.schemas.base import *  # noqa: F403
from lookalike.schemas.bin import *  # noqa: F403
from lookalike.schemas.collections import *  # noqa: F403
from lookalike.schemas.duplicates import *  # noqa: F403
from lookalike.schemas.fields import *  # noqa: F403
from lookalike.schemas.files import *  # noqa: F403
from lookalike.schemas.images import *  # noqa: F403
from lookalike.schemas.jobs import *  # noqa: F403
from lookalike.schemas.labels import *  # noqa: F403
from lookalike.schemas.parts import *  # noqa: F403
from lookalike.schemas.search import *  # noqa: F403
from lookalike.schemas.sync import *  # noqa: F403
from lookalike.schemas.texts import *  # noqa: F403
from lookalike.schemas.watches import *  # noqa: F403
