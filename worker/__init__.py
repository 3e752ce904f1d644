"""The Celery worker and its trainer process."""
