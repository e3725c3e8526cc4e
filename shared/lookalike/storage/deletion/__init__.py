"""Erasing pictures and collections, and looking at a deletion beforehand."""
