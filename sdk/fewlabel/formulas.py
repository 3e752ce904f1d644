"""The apostrophe that keeps a spreadsheet from running a cell of our CSV files as a formula."""

import polars as pl

# Leading apostrophes are looked past, so text that is already marked gains one more and the marking
# can always be undone.
_FORMULA = r"^'*(?:[\t\r]|\s*[=+\-@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}])"
_NUMBER = r"^'*[+-](?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"
# Signs with nothing to work on, and numbers as other countries write them.
_INERT = r"^(?:[-+=@/<>*~ ]+|[+-][0-9][0-9.,]*%?)$"


def neutralised(cells: pl.Series) -> pl.Series:
    return ("'" + cells).zip_with(_is_formula(cells) & ~cells.str.contains(_INERT), cells).alias(cells.name)


def restored(cells: pl.Series) -> pl.Series:
    """Text as it was before it was `neutralised`."""
    marked = cells.str.starts_with("'")
    return cells.str.slice(1).zip_with(marked & _is_formula(cells), cells) if marked.any() else cells


def _is_formula(cells: pl.Series) -> pl.Series:
    return cells.str.contains(_FORMULA) & ~cells.str.contains(_NUMBER)
