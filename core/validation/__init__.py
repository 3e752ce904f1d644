"""Clusters, splits and metrics."""
