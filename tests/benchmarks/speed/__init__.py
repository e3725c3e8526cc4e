"""Speed and size beside COLMAP and a bare SIFT loop. docs/performance.md has the results."""
