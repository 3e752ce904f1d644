"""The one training loop, and the parts that neural methods share."""
