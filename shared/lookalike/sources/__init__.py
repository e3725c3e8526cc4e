"""Where files come from: folders, archives, and the manifests that describe them."""
