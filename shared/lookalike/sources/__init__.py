"""Where files come from: archives, and the manifests that describe them."""
