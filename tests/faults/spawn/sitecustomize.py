"""With this folder on PYTHONPATH, workers spawn their children, as they do on macOS."""

import sys

if "lookalike_workers" in sys.orig_argv:
    import billiard

    billiard.set_start_method("spawn", force=True)
