"""All that is known of formats 1 and 2. docs/storage.md says what a user sees of an upgrade.

What the object store holds is never rewritten, so `reading` understands it as it is. What Redis
holds is migrated once: `migration` begins that, with `format_1` and `format_2`.
"""
