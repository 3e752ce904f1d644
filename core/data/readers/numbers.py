"""Numbers as people write them: 1,234.5 or 1.234,5, with a currency or a percent sign."""

import polars as pl

from core.monitor import Monitor
from core.wording import quoted

_CURRENCY = "[$\u20ac\u00a3\u00a5\u20a9\u20b9]"


def parse_numbers(cells: pl.Series, decimal_comma: bool) -> pl.Series:
    """Float64 from trimmed text, null where a cell is no number. `decimal_comma` settles 1,234 and 1.234."""
    if not decimal_comma:
        plain = cells.cast(pl.Float64, strict=False)
        if plain.null_count() == cells.null_count():
            return plain
    usual = _parse(cells, decimal_comma)
    if usual.null_count() == cells.null_count():
        return usual
    other = _parse(cells, not decimal_comma)
    # A stray cell or two must not multiply the rest of a column by a thousand.
    gained, changed = usual.null_count() - other.null_count(), (usual != other).sum()
    better, worse = (other, usual) if 4 * gained > changed else (usual, other)
    return better.fill_null(worse)


def uses_decimal_comma(sample: pl.Series, semicolons: bool, monitor: Monitor) -> bool:
    """Go by the cells that can be read only one way, and say what that means for those that can be read both."""
    cells = sample.str.strip_chars()
    comma, point = _parse(cells, True), _parse(cells, False)
    lead, doubtful = point.null_count() - comma.null_count(), cells.filter(comma != point)
    has_comma = doubtful.str.contains(",", literal=True).any()
    if len(doubtful) == 0 or has_comma:
        decimal_comma = lead > 0 if lead else semicolons
    else:
        # 1.742 is seldom a thousand and more: that takes a file that shows it, or one of semicolons and commas.
        grouped = cells.filter(point.is_null() & comma.is_not_null()).str.contains(".", literal=True).any()
        decimal_comma = lead > 0 and (grouped or (semicolons and 4 * lead > len(doubtful)))
    if decimal_comma and lead:
        monitor.note("Numbers were read with a decimal comma.")
    if len(doubtful) and lead >= 0 and (semicolons or lead or has_comma) and not (lead and has_comma):
        monitor.note(
            f"A number like {quoted(doubtful[0])} may have decimals or thousands; it was read as "
            f"{_parse(doubtful, decimal_comma)[0]:g}. If that is wrong, save the numbers without thousands "
            "separators and with another number of decimals."
        )
    return decimal_comma


def _parse(cells: pl.Series, decimal_comma: bool) -> pl.Series:
    point, thousands = (",", r"[.\s'\u2019]") if decimal_comma else (r"\.", r"[,\s'\u2019]")
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{thousands}[0-9]{{2,3}})*{thousands}[0-9]{{3}})"
    number = rf"^[+-]?(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][+-]?[0-9]+)?$"
    text = pl.first()
    if cells.str.contains(r"[^0-9.,+-]|-$").any():
        text = (
            text.str.replace(rf"\s*(?:{_CURRENCY}|%$)\s*", "")
            .str.replace("\u2212", "-", literal=True)
            .str.replace(r"^\((.+)\)$|^(.+)-$", "-$1$2")
        )
    bare = cells.to_frame().select(text)
    digits = pl.first().str.replace_all(thousands, "").str.replace(",", ".", literal=True)
    parsed = bare.select(pl.when(pl.first().str.contains(number)).then(digits.cast(pl.Float64, strict=False)))
    # A percentage is a fraction, as it is inside a workbook.
    return (parsed.to_series() / 100).zip_with(cells.str.ends_with("%"), parsed.to_series())
