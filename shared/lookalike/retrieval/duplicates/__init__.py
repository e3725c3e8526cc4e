"""Files that show the same whole picture: finding them, and which to keep."""
