"""Scans for duplicates and copies, and deleting the spares."""
