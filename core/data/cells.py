"""What the text of a cell means, where uploads, label files and models have to agree."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping

import numpy as np

from core.errors import BadData
from core.wording import format_list

_NO_VALUE = frozenset(
    {"?", "<na>", "nan", "nat", "null", r"\n"}
    | {"#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!", "#spill!", "#calc!", "#error!"}
    | {"#nv", "#n/d", "#n/b", "#wert!", "#bezug!", "#valeur!", "#valor!", "#¡valor!", "#¡div/0!", "#valore!", "#н/д"}
)
MISSING = _NO_VALUE | {"", "-", "--", "\u2013", "\u2014", ".", "na", "n/a", "n.a.", "none"}
"""In a feature column, these stand for a missing value, in any letter case."""

# Marks that some people use for a class and others for the lack of one. Lower-case `none` is an ordinary word.
_DOUBTFUL = re.compile(r"(?P<na>NA|na|(?i:n/a))|(?P<none>None)|(?P<number>-1(?:\.0+)?)")
_BLANK = "blank"

CLOCK_DAY = -25_568
"""The date of a time that has none: 1899-12-31, as in a spreadsheet. Dates are held as days since 1970."""


def unlabelled_marks(
    counts: Mapping[str, int], blanks: int, unlabelled: str | None = None, classes: Collection[str] = ()
) -> list[str]:
    """Which of a label column's values mean "no label". Raises BadData where the column does not show.

    `counts` has the cells that are not blank, `unlabelled` is the upload option, and `classes` are known to be classes.
    """
    given = {_plain(mark) for mark in unlabelled.split(",")} if unlabelled else set()
    marks = [name for name in counts if _plain(name) in given - {_BLANK}]
    if _BLANK in given:
        return sorted(marks)
    unknown = [name for name in counts if name not in marks and name.strip() not in classes]
    marks += [name for name in unknown if name.strip().casefold() in _NO_VALUE]
    if given or blanks:
        return sorted(marks)

    doubtful, others = defaultdict(list), list(classes)
    for name in unknown:
        if found := _DOUBTFUL.fullmatch(name.strip()):
            doubtful[str(found.lastgroup)].append(name)
        elif name not in marks:
            others.append(name.strip())
    for kind, names in doubtful.items():
        if kind == "number" and {_plain(name).lstrip("+") for name in others} == {"1"}:
            continue
        if 2 * (count := sum(counts[name] for name in names)) <= (total := sum(counts.values())):
            raise BadData(
                f"{count:,} of the {total:,} labels are {format_list(names)}, which may be a class or mean 'no label'. "
                f"Settle it with the option unlabelled: unlabelled={','.join(map(str.strip, names))} if those rows "
                f"have no label, or unlabelled={_BLANK} if that is a class."
            )
        marks += names
    return sorted(marks)


def marks_note(counts: Mapping[str, int], marks: Collection[str]) -> str | None:
    """What `unlabelled_marks` took either way, if there was anything to decide."""

    def listed(names: Collection[str]) -> str:
        return format_list(sorted(names), 10, show=lambda name: f"{format_list([name])} ({counts[name]:,})")

    kept = [name for name in counts if name not in marks and _DOUBTFUL.fullmatch(name.strip())]
    taken = {"'no label'": marks, "a class": kept}
    said = [f"Taken for {what}: {listed(names)}." for what, names in taken.items() if names]
    advice = f"The option unlabelled lists the marks for 'no label'; with unlabelled={_BLANK}, only an empty cell is."
    return " ".join([*said, advice]) if said else None


def _plain(mark: str) -> str:
    return re.sub(r"(?<=[0-9])\.0+$", "", mark.strip().casefold())


def date_text(days: float) -> str:
    """In ISO form, as short as it can be. A time that has no date is shown alone."""
    instant = np.datetime64(round(days * 86_400), "s")
    if CLOCK_DAY <= days < CLOCK_DAY + 1:
        return str(instant).partition("T")[2]
    return str(np.datetime_as_string(instant, unit="auto"))
