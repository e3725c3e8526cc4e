"""Comparing the pixels of two renderings of one picture, for verdicts and for duplicates."""
