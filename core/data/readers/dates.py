"""Dates, and the doubt over which of 01/02 is the month."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from core.data.cells import CLOCK_DAY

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
