"""What a learner sees of a row."""
