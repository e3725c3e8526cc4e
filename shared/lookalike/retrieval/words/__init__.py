"""Ranking by the words of names, fields and print."""
