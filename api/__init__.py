"""The HTTP API. It imports neither the worker nor torch."""
