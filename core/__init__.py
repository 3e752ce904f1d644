"""The torch core: plain functions and classes, with no HTTP, SQL or Celery."""

VERSION = "0.2.0"
"""fewlabel's. It is not read from the installed package, because `core` also runs from a bare checkout."""
