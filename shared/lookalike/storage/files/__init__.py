"""A collection's files: their records, originals and fields, and changes to them."""
