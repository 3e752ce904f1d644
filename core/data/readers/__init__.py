"""From a user's file to a dataset. docs/data.md describes what each reader accepts."""

from pathlib import Path

from core.data.dataset import Dataset
from core.data.limits import MAX_UNPACKED_BYTES
from core.data.readers.formats import sheet_in, unpack
from core.data.readers.npz import read_npz
from core.data.readers.photos import read_photos
from core.data.readers.table import read_table
from core.monitor import Monitor
from core.specs.dataset import ImportOptions
from core.wording import quoted


def read_upload(path: Path, filename: str, options: ImportOptions, scratch: Path, monitor: Monitor) -> Dataset:
    """Read the file at `path`, which the user calls `filename`. Its content decides the format.

    The dataset maps files in `scratch`, an empty directory. Any fault in the file raises BadData.
    """
    path, form = unpack(path, quoted(filename), options, scratch, MAX_UNPACKED_BYTES, monitor)
    if options.sheet and form not in ("xlsx", "xls", "zip"):
        monitor.note("The option sheet has no effect, as this is not a workbook.")
    if form in ("npz", "zip"):
        return (read_npz if form == "npz" else read_photos)(path, options, scratch, monitor)
    return read_table(sheet_in(path, form, options, monitor, scratch), options, scratch, monitor)
