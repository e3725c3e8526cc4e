"""Features to models: vocabularies, projections, groups and networks."""
