"""The material for a report's pictures. It is made once a model is finished, and nothing else depends on it."""
