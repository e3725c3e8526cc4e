"""Curating a collection: its classifier, its outliers, and samples that cover it."""
