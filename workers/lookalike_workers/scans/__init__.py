"""Comparing a whole collection with itself. The extract pool runs it."""
