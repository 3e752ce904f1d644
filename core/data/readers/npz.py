"""NumPy archives: `x` and `y`, or `x_train`, `y_train`, `x_test` and `y_test`."""

import math
import tokenize
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from numpy.lib.format import read_array_header_1_0, read_array_header_2_0, read_magic

from core.arrays import Array, blocks
from core.data.dataset import Dataset
from core.data.inputs import Column, Pixels, Table
from core.data.limits import MAX_IMAGE_PIXELS, MAX_IMAGES, MAX_NUMBER
from core.data.readers.archives import DAMAGE, damage_refused, open_zip
from core.data.readers.roles import labels_of, with_copies_grouped, without_marks
from core.data.readers.sheet import check_size
from core.errors import BadData
from core.monitor import Monitor
from core.specs.dataset import ImportOptions
from core.wording import format_list, quoted, shortened, storable

_BLOCK_BYTES = 2**24
_DAMAGE = (*DAMAGE, SyntaxError, TypeError, tokenize.TokenError)


def read_npz(path: Path, options: ImportOptions, scratch: Path, monitor: Monitor) -> Dataset:
    if options.label_column or options.id_column or options.group_column or options.ignore_columns:
        monitor.note("Options that name columns have no effect, as an .npz file has none.")
    with open_zip(path) as archive:
        members = {name.removesuffix(".npy").lower(): name for name in archive.namelist()}
        parts = [""] if "x" in members else [part for part in ("_train", "_test") if f"x{part}" in members]
        if not parts:
            raise BadData(
                "An .npz file needs the arrays x and y, or x_train, y_train, x_test and y_test. "
                f"This one has {format_list(list(members))}."
            )
        wanted = [name for part in parts for name in (f"x{part}", f"y{part}") if name in members]
        arrays = {name: _unpacked(archive, members[name], scratch / name, monitor) for name in wanted}
    if unused := [name for name in members if name not in wanted]:
        monitor.note(f"Not used: the arrays {format_list(unused)}.")

    xs = [_checked(f"x{part}", arrays[f"x{part}"]) for part in parts]
    if xs[0].shape[1:] != xs[-1].shape[1:]:
        raise BadData(f"x_train is {xs[0].shape} and x_test is {xs[1].shape}. Their rows need the same shape.")
    names = [
        _label_text(f"y{part}", arrays.get(f"y{part}"), len(x), monitor) for part, x in zip(parts, xs, strict=True)
    ]
    marked = options.with_defaults(unlabelled="-1")
    labels = labels_of(without_marks(pl.concat(names).alias("y"), marked, monitor), options, monitor)
    in_test = np.repeat([part == "_test" and len(parts) == 2 for part in parts], [len(x) for x in xs])
    inputs = (_table if xs[0].ndim == 2 else _pixels)(xs, scratch, monitor)
    return with_copies_grouped(Dataset.of(inputs, labels, in_test=in_test), monitor)


def _unpacked(archive: zipfile.ZipFile, member: str, path: Path, monitor: Monitor) -> Array:
    """Memory-mapped, so that a header cannot make us allocate more than the archive holds."""
    with damage_refused(quoted(member), *_DAMAGE):
        file = archive.open(member)
        read_header = read_array_header_1_0 if read_magic(file) == (1, 0) else read_array_header_2_0
        shape, fortran, dtype = read_header(file)
    if dtype.hasobject:
        raise BadData(
            f"{quoted(member)} holds Python objects, which need pickle, and pickles are never loaded. "
            "Save plain numbers or strings, for example y.astype(str), and images of one size."
        )
    if not shape or math.prod(shape) * dtype.itemsize <= 0:
        raise BadData(f"{quoted(member)} has the shape {shortened(shape)}, so it has no rows. Leave it out or fill it.")
    check_size(shape[0], 0)
    with damage_refused(quoted(member), *_DAMAGE):
        with path.open("wb") as copy:
            while copy.write(file.read(_BLOCK_BYTES)):
                monitor.progress(0)
        return np.memmap(path, dtype, "r").reshape(shape, order="F" if fortran else "C")


def _checked(name: str, x: Array) -> Array:
    """[rows, columns], or [rows, height, width, channels]."""
    if x.dtype.kind not in "biuf" or x.ndim > 4:
        raise BadData(
            f"{name} is {shortened(x.dtype)} with the shape {x.shape}. It must hold numbers: rows x columns for a "
            "table, or N x H x W or N x H x W x C for images. For text, upload a CSV file."
        )
    if x.ndim <= 2:
        return x.reshape(len(x), -1)
    if x.ndim == 3:
        return x[..., None]
    if x.shape[3] in (1, 3, 4):
        return x
    if x.shape[1] in (1, 3):
        return x.transpose(0, 2, 3, 1)
    raise BadData(f"{name} has the shape {x.shape}. Images are N x H x W x C, with 1, 3 or 4 channels.")


def _label_text(name: str, y: Array | None, rows: int, monitor: Monitor) -> pl.Series:
    if y is None:
        monitor.note(f"There is no array {name}, so the rows that it would label are unlabelled.")
        return pl.Series([None] * rows, dtype=pl.String)
    if len(y) != rows or y.dtype.kind not in "biufUS":
        raise BadData(f"{name} is {shortened(y.dtype)} with the shape {y.shape}. It needs {rows:,} numbers or strings.")
    if y.size != rows:
        if y.ndim > 2 or y.dtype.kind in "US" or not np.isin(y, (0, 1)).all() or (y.sum(1) > 1).any():
            raise BadData(f"{name} has the shape {y.shape}. Give each row one label, or -1 for none.")
        monitor.note(f"{name} was read as one-hot labels, with the classes numbered from 0.")
        y = np.where(y.any(1), y.argmax(1), np.nan)
    values, codes = np.unique(y.ravel(), return_inverse=True)
    return pl.Series([_class_name(value) for value in values], dtype=pl.String).gather(codes)


def _class_name(value: np.generic) -> str | None:
    text = storable(value.decode(errors="replace") if isinstance(value, bytes) else str(value))
    if isinstance(value, np.floating):
        return None if np.isnan(value) else text.removesuffix(".0")
    return text


def _blocks(xs: list[Array], monitor: Monitor) -> Iterator[Array]:
    done, rows = 0, sum(map(len, xs))
    for x in xs:
        step = max(1, _BLOCK_BYTES // (8 * x[0].size))
        for part in blocks(len(x), step):
            monitor.progress((done + part.start) / rows)
            yield x[part]
        done += len(x)


def _table(xs: list[Array], scratch: Path, monitor: Monitor) -> Table:
    width = xs[0].shape[1]
    check_size(sum(map(len, xs)), width)
    with (scratch / "values").open("wb") as file:
        for block in _blocks(xs, monitor):
            values = block.astype(np.float64)
            if (huge := np.abs(values) > MAX_NUMBER).any():
                monitor.note("Infinite values count as missing.")
                values[huge] = np.nan
            file.write(values.tobytes())
    columns = tuple(Column(name=f"x{index}", kind="number") for index in range(width))
    return Table(columns, np.memmap(scratch / "values", np.float64, "r").reshape(-1, width))


def _pixels(xs: list[Array], scratch: Path, monitor: Monitor) -> Pixels:
    _, height, width, channels = xs[0].shape
    if sum(map(len, xs)) > MAX_IMAGES or height * width > MAX_IMAGE_PIXELS:
        raise BadData(
            f"The limits are {MAX_IMAGES:,} images of {MAX_IMAGE_PIXELS:,} pixels. Upload fewer or smaller ones."
        )
    scale = _pixel_scale(xs, monitor)
    if channels == 4:
        monitor.note("The fourth channel was taken for transparency and left out.")
    with (scratch / "pixels").open("wb") as file:
        for block in _blocks(xs, monitor):
            colours = block[..., :3] if scale is None else (block[..., :3].astype(np.float32) * scale).round()
            file.write(colours.astype(np.uint8).tobytes())
    return Pixels(np.memmap(scratch / "pixels", np.uint8, "r").reshape(-1, height, width, min(channels, 3)))


def _pixel_scale(xs: list[Array], monitor: Monitor) -> int | None:
    """What takes the values to 0..255; None if they are uint8 already."""
    if all(x.dtype == np.uint8 for x in xs):
        return None
    low, high = np.min([x.min() for x in xs]), np.max([x.max() for x in xs])
    if not 0 <= low <= high <= 255:
        raise BadData(
            f"The images hold values from {low} to {high}. Save them as uint8, or as numbers from 0 to 1. "
            "Anything that is not an image goes in as a table: x.reshape(len(x), -1)."
        )
    monitor.note(f"The images are not uint8; their values were read as running from 0 to {1 if high <= 1 else 255}.")
    return 255 if high <= 1 else 1
