"""Which format a file is in, by its content, and the way from each format of table to a sheet."""

import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from core.data.limits import GIB, MAX_LABEL_FILE_BYTES, MAX_UPLOAD_BYTES
from core.data.readers import archives
from core.data.readers.delimited import read_text
from core.data.readers.picture import SUFFIXES
from core.data.readers.records import read_cvat, read_parquet
from core.data.readers.sheet import Sheet
from core.data.readers.workbook import read_workbook
from core.errors import BadData
from core.monitor import Monitor
from core.specs.dataset import ImportOptions
from core.wording import format_list, quoted

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".jsonl", ".ndjson", ".json", ".parquet", "annotations.xml")

_FORMATS = "CSV, Excel, JSON Lines, Parquet, .npz, or a zip or tar archive of images"
_MOST_LAYERS = 3
# A form of one word is read. The others complete the sentence that refuses them.
_SIGNATURES = {
    rb"PAR1": "parquet",
    rb"PK\x03\x04.{26}mimetypeapplication/vnd\.oasis": "an OpenDocument file",
    rb"PK(\x03\x04|\x05\x06)": "zip",
    rb"\xd0\xcf\x11\xe0": "xls",
    rb"\x1f\x8b": "gzip",
    rb"BZh[1-9]1AY": "bzip2",
    rb"\xfd7zXZ": "xz",
    rb".{257}ustar(\x00|  \x00)": "tar",
    rb"7z\xbc\xaf|Rar!|\x28\xb5\x2f\xfd": "a 7z, RAR or Zstandard archive",
    rb"\x93NUMPY": "a single .npy array",
    rb"\x89PNG|\xff\xd8\xff|....ftyp(hei|mif|avi)": "a single image",
    rb"%PDF": "a PDF document",
    rb"(\xef\xbb\xbf)?(<\?xml[^>]*>)?\s*<annotations>": "cvat",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|table|\?xml)": "a web page or an XML document",
    rb"(?i)(\xef\xbb\xbf)?(%[^\n]*\n|\s)*@relation\s": "an ARFF file",
}


def unpack(
    path: Path, name: str, options: ImportOptions, scratch: Path, limit: int, monitor: Monitor
) -> tuple[Path, str]:
    """The file inside any compression or archive of one table, and its form.

    That is text, xlsx, xls, parquet, cvat, npz, or zip for any archive of images. `name` starts a message.
    """
    if path.stat().st_size > MAX_UPLOAD_BYTES:
        raise BadData(f"{name} is over the limit of {MAX_UPLOAD_BYTES // GIB} GiB. Split it.")
    for layer in range(_MOST_LAYERS + 1):
        form, inner = _form(path, name, limit), scratch / f"unpacked-{layer}"
        if form in archives.DECOMPRESSORS:
            archives.decompress(path, form, inner, limit, monitor)
        elif form == "tar":
            archives.tar_to_zip(path, inner, limit, options.encoding, monitor)
        elif form != "zip" or not _extract_table(path, inner, monitor):
            return path, form
        if layer:
            path.unlink()
        path, name = inner, "The unpacked file"
    raise BadData("The file is packed several times over. Unpack it, and upload what it holds.")


def _form(path: Path, name: str, limit: int) -> str:
    with path.open("rb") as file:
        start = file.read(2**16)
    if not start:
        raise BadData(f"{name} is empty: it has no rows. Upload {_FORMATS}.")
    form = next((form for signature, form in _SIGNATURES.items() if re.match(signature, start, re.DOTALL)), "text")
    if " " in form:
        raise BadData(f"{name} is {form}. Upload {_FORMATS}.")
    if form == "text" and (suffix := re.search(r"(?i)(\.zip|\.xlsx|\.npz|\.parquet)'$", name)):
        raise BadData(f"{name} is not a {suffix[1].lower()} file, despite its name. Upload {_FORMATS}.")
    if form == "zip":
        with archives.open_zip(path, limit) as archive:
            names = archive.namelist()
        if "xl/workbook.xml" in names:
            return "xlsx"
        if names and all(name.endswith(".npy") for name in names):
            return "npz"
    return form


def _extract_table(path: Path, to: Path, monitor: Monitor) -> bool:
    """Copy out the one table of a zip. False if it holds images instead."""
    with archives.open_zip(path) as archive:
        if any(name.lower().endswith(SUFFIXES) for name in archive.namelist()):
            return False
        members = archives.members(archive, monitor)
        tables = [name for name in members if name.lower().endswith(TABLE_SUFFIXES)] or list(members)
        if len(tables) != 1:
            raise BadData(
                f"The archive holds no images, but {format_list(list(members)) or 'nothing'}. Pack JPEG, PNG, HEIC, "
                "TIFF, BMP, GIF or WebP files, or upload one table by itself."
            )
        monitor.note(f"Read {quoted(tables[0])} from the archive.")
        with archives.damage_refused(quoted(tables[0]), *archives.DAMAGE), to.open("wb") as copy:
            shutil.copyfileobj(archive.open(members[tables[0]]), copy)
    return True


def sheet_in(path: Path, form: str, options: ImportOptions, monitor: Monitor, scratch: Path | None) -> Sheet:
    """A table's cells wait in `scratch`. With None it is a label file: they are in memory, and a header is optional."""
    if form == "parquet":
        return read_parquet(path if scratch else path.read_bytes(), monitor)
    if form == "cvat":
        return read_cvat(path, monitor)
    if form == "text":
        return read_text(path, options, monitor, scratch)
    if form in ("xlsx", "xls"):
        return read_workbook(path, form, options, monitor, scratch)
    raise BadData("Labels cannot be read from images or arrays. Save a sheet of ids and labels as CSV or xlsx.")


def read_sheet(data: bytes, options: ImportOptions, monitor: Monitor) -> Sheet:
    """A label file, in any format of table."""
    with TemporaryDirectory() as folder:
        (path := Path(folder, "labels")).write_bytes(data)
        unpacked = unpack(path, "The label file", options, path.parent, MAX_LABEL_FILE_BYTES, monitor)
        return sheet_in(*unpacked, options, monitor, None)
