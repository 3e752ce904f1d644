"""Which rows get a label."""
