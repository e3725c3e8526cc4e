"""Stored files as pixels and as features, for every pool."""
