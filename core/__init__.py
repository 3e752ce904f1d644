"""The torch core: plain functions and classes, with no HTTP, SQL or Celery."""
