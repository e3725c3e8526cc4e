"""The inverted index and its columns, as arrays. It does not know what they mean."""
