"""Keeping data whole: checking the stores, rebuilding, backups and the migration."""
