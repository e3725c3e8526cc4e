"""Folders whose files are indexed where they lie."""
