"""Lookalike: self-hosted image search."""
