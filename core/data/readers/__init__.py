"""From a user's file to a dataset. docs/data.md describes what each reader accepts."""

from pathlib import Path, PurePosixPath

from core.data.dataset import Dataset
from core.data.limits import GIB, MAX_UPLOAD_BYTES
from core.data.quoting import quoted
from core.data.readers.delimited import read_delimited
from core.data.readers.npz import read_npz
from core.data.readers.parquet import read_parquet
from core.data.readers.photos import read_photos
from core.data.readers.table import read_table
from core.data.readers.workbook import WORKBOOK, read_workbook
from core.data.readers.zips import SIGNATURES, member_names
from core.errors import BadData
from core.monitor import Monitor
from core.specs.dataset import ImportOptions

_FORMATS = "CSV, TSV, xlsx, Parquet, .npz or a zip of images"
_BINARY_SUFFIXES = (".zip", ".xlsx", ".npz", ".parquet")
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file",
    b"\x1f\x8b": "a gzip archive",
    b"7z\xbc\xaf": "a 7z archive",
    b"Rar!": "a RAR archive",
    b"\x93NUMPY": "a single .npy array",
    b"\x89PNG": "a single image",
    b"\xff\xd8\xff": "a single image",
    b"%PDF": "a PDF document",
    b"<!DOCTYPE": "a web page",
    b"<!doctype": "a web page",
    b"<html": "a web page",
    b"<?xml": "an XML document",
    b"{": "a JSON document",
    b"[{": "a JSON document",
    b"[\n": "a JSON document",
    b"[\r": "a JSON document",
}


def read_upload(path: Path, filename: str, options: ImportOptions, scratch: Path, monitor: Monitor) -> Dataset:
    """Read the file at `path`, which the user calls `filename`. Its content decides the format.

    The dataset maps files in `scratch`, an empty directory. Any fault in the file raises BadData.
    """
    form = _format(path, filename)
    if options.sheet and form != "xlsx":
        monitor.note("The option sheet has no effect, as this is not an xlsx file.")
    match form:
        case "npz":
            return read_npz(path, options, scratch, monitor)
        case "zip":
            return read_photos(path, options, scratch, monitor)
        case "parquet":
            sheet = read_parquet(path, monitor)
        case _:
            with path.open("rb") as file:
                sheet = (read_workbook if form == "xlsx" else read_delimited)(file, options, monitor, scratch)
    return read_table(sheet, options, scratch, monitor)


def _format(path: Path, filename: str) -> str:
    size = path.stat().st_size
    if size == 0:
        raise BadData(f"{quoted(filename)} is empty. Upload {_FORMATS}.")
    if size > MAX_UPLOAD_BYTES:
        raise BadData(f"{quoted(filename)} is over the limit of {MAX_UPLOAD_BYTES // GIB} GiB. Split it.")
    with path.open("rb") as file:
        start = file.read(16)
    if start.startswith(b"PAR1"):
        return "parquet"
    if start.startswith(SIGNATURES):
        names = member_names(path)
        if WORKBOOK in names:
            return "xlsx"
        return "npz" if names and all(name.endswith(".npy") for name in names) else "zip"
    for signature, what in _OTHER_FORMATS.items():
        if start.startswith(signature):
            raise BadData(f"{quoted(filename)} is {what}. Upload {_FORMATS}.")
    if (suffix := PurePosixPath(filename).suffix.lower()) in _BINARY_SUFFIXES:
        raise BadData(f"{quoted(filename)} is not a {suffix} file, despite its name. Upload {_FORMATS}.")
    return "text"
