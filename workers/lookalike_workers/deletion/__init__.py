"""Deleting pictures, and emptying the bin."""
