"""Running a pool: its Celery worker, and the claiming of its work."""
