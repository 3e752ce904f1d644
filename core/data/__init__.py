"""Datasets: their inputs and labels, how they are read and how they are stored."""
