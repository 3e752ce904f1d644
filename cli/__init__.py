"""The `fewlabel` command."""
