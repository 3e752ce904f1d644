"""Numbers and dates as people write them: 1,234.5 or 1.234,5, and 01/02 with either part as the month."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from core.data.cells import CLOCK_DAY
from core.monitor import Monitor
from core.wording import quoted

_CURRENCY = "[$\u20ac\u00a3\u00a5\u20a9\u20b9]"
_ZONE = r" ?(?:Z|[A-Z]{3,4})?(?:[+-][0-9]{2}(?::?[0-9]{2})?)?$"
_TIME = r",?[T ]+([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}(?:\.[0-9]+)?))? ?([AaPp][Mm])?" + _ZONE
_WEEKDAY = r"^(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? "
_CLOCK = r"^(?:[01]?[0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9](?:\.[0-9]+)?)? ?(?:[AaPp][Mm])?$"
# Each shape of date with its readings. Two are day first and month first.
_SHAPES = {
    r"\d{4}-\d\d?-\d\d?": ["%Y-%m-%d"],
    r"\d{4}/\d\d?/\d\d?": ["%Y/%m/%d"],
    r"\d{4}\.\d\d?\.\d\d?": ["%Y.%m.%d"],
    r"\d{4}\. \d\d?\. \d\d?\.": ["%Y. %m. %d."],
    r"\d{4}년 \d\d?월 \d\d?일": ["%Y년 %m월 %d일"],
    r"\d{4}年\d\d?月\d\d?日": ["%Y年%m月%d日"],
    r"\d\d?\.\d\d?\.\d{4}": ["%d.%m.%Y"],
    r"\d\d\.\d\d\.\d\d": ["%d.%m.%y"],
    r"\d\d?/\d\d?/\d{4}": ["%d/%m/%Y", "%m/%d/%Y"],
    r"\d\d?/\d\d?/\d\d": ["%d/%m/%y", "%m/%d/%y"],
    r"\d\d?-\d\d?-\d{4}": ["%d-%m-%Y", "%m-%d-%Y"],
    r"\d\d?-[A-Za-z]{3}-\d{4}": ["%d-%b-%Y"],
    r"\d\d?-[A-Za-z]{3}-\d\d": ["%d-%b-%y"],
    r"\d\d? [A-Za-z]{3,9} \d{4}": ["%d %B %Y"],
    r"[A-Za-z]{3,9} \d\d?, \d{4}": ["%B %d, %Y"],
    r"[A-Za-z]{3,9} \d\d? \d{4}": ["%B %d %Y"],
}
_SAMPLE_ROWS = 200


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


@dataclass(frozen=True)
class Dates:
    days: pl.Series
    """Since 1970; null where a cell is no date."""
    day_first: bool | None = None
    """The order that dates like 01/02/2024 were read in, if there are any."""
    doubtful: bool = False
    """Whether the other order fits as well. Such dates are read day first."""


def parse_dates(cells: pl.Series) -> Dates | None:
    """From trimmed text. None if the first cells hold no date."""
    if cells.drop_nulls().head(_SAMPLE_ROWS).str.contains(_CLOCK).any():
        cells = cells.str.replace(_CLOCK, f"{np.datetime64(CLOCK_DAY, 'D')} $0")
    sample = cells.drop_nulls().head(_SAMPLE_ROWS).str.replace(_TIME, "").str.replace(_WEEKDAY, "")
    if not sample.str.contains(f"^(?:{'|'.join(_SHAPES)})$").any():
        return None
    dates = cells.str.replace(_TIME, "").str.replace(_WEEKDAY, "")
    shapes = {shape: forms for shape, forms in _SHAPES.items() if sample.str.contains(f"^{shape}$").any()}

    def days(order: int) -> pl.Series:
        readings = (
            pl.when(pl.first().str.contains(f"^{shape}$")).then(pl.first().str.to_date(forms[order], strict=False))
            for shape, forms in shapes.items()
        )
        return dates.to_frame().select(pl.coalesce(readings).cast(pl.Int32)).to_series()

    day_first, time = days(0), _time_of_day(cells)
    if all(len(forms) == 1 for forms in shapes.values()) or day_first.equals(month_first := days(-1)):
        return Dates(day_first + time)
    if month_first.null_count() < day_first.null_count():
        return Dates(month_first + time, day_first=False)
    return Dates(day_first + time, day_first=True, doubtful=month_first.null_count() == day_first.null_count())


def _time_of_day(cells: pl.Series) -> pl.Series:
    """The fraction of a day on the clock as written; a time zone is ignored."""
    hour, minute, second, half = cells.str.extract_groups(_TIME).struct.unnest()
    hours = hour.cast(pl.Float64)
    hours = (hours % 12 + 12 * (half.str.to_lowercase() == "pm").cast(pl.Float64)).fill_null(hours)
    return ((hours * 60 + minute.cast(pl.Float64)) * 60 + second.cast(pl.Float64).fill_null(0)).fill_null(0) / 86400
