"""What explains a result. None of it takes part in any figure."""
