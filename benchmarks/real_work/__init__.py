"""fewlabel beside the best alternatives, on real tables, texts and photos."""
