"""The four Celery pools: extract, cluster, train and search."""
