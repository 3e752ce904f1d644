"""Tables as LaTeX that fits a page."""

import re

from api.tables.formats import caption, one_line, text_rows
from api.tables.pivot import Pivot, PivotTable

_ESCAPES = str.maketrans(
    {each: f"\\{each}" for each in "&%$#_{}"}
    # After a row's closing \\, these would be read as its options.
    | {each: f"{{{each}}}" for each in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$"}
)
_MOST_LINES = 40
_MOST_ROOMY_COLUMNS = 2
_COMPACT = (
    r"\footnotesize\setlength{\tabcolsep}{3pt}",
    r"\def\twolines#1#2{\vtop{\ialign{\hfil##\cr#1\cr\tiny\strut#2\cr}}}",
)
# graphicx shrinks a table that is too wide. A document without it still compiles.
_FIT = (
    r"\providecommand{\resizebox}[3]{#3}",
    r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
)


def latex(pivot: Pivot, metric: str, name: str | None) -> str:
    """A `table` per sheet, or several if it is longer than a page."""
    return "\n".join(table for sheet in pivot.sheets for table in _tables(pivot, sheet, metric, name))


def _tables(pivot: Pivot, sheet: PivotTable, metric: str, name: str | None) -> list[str]:
    header, *body = ([*map(_escaped, row)] for row in text_rows(pivot, sheet, metric))
    keys, wide = len(pivot.rows), len(sheet.columns) > _MOST_ROOMY_COLUMNS
    if wide:
        body = [[*row[:keys], *map(_stacked, row[keys:])] for row in body]

    def table(rows: list[list[str]]) -> str:
        head, *rest = (rf"{' & '.join(row)} \\" for row in (header, *rows))
        lines = [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{_escaped(caption(pivot, sheet, metric, name))}}}",
            r"\smallskip",
            *(_COMPACT if wide else ()),
            *_FIT,
            rf"\begin{{tabular}}{{{'l' * keys}{'r' * len(sheet.columns)}}}",
            *(r"\hline", head, r"\hline", *rest, r"\hline"),
            r"\end{tabular}}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    per_page = _MOST_LINES // 2 if wide else _MOST_LINES
    return [table(body[start : start + per_page]) for start in range(0, len(body), per_page)]


def _escaped(text: str) -> str:
    """Braces keep hyphens from joining into a dash."""
    return re.sub("-(?=-)", "-{}", one_line(text).translate(_ESCAPES))


def _stacked(entry: str) -> str:
    """With n and any setbacks in small print below the figure."""
    figure, _, remarks = entry.partition(" (")
    return rf"\twolines{{{figure}}}{{({remarks}}}" if remarks else entry
