"""Seeded inputs for `timings.py`. No default was tuned on them."""

import io
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image
from sklearn.datasets import load_digits, load_sample_images, make_classification

from core.arrays import Bytes, Ints

_XML = "http://schemas.openxmlformats.org"
_RELATION = f"{_XML}/officeDocument/2006/relationships"


def table(rows: int) -> pl.DataFrame:
    """49 columns of numbers and a `label` of five classes, which one row in fifty has, and at least 200."""
    x, y = make_classification(rows, 49, n_informative=12, n_classes=5, class_sep=2, random_state=0)
    labels = pl.Series("label", y).scatter(np.arange(max(200, rows // 50), rows), None)
    return pl.DataFrame(x.round(4), [f"x{index}" for index in range(49)]).with_columns(labels)


def write_xlsx(frame: pl.DataFrame, path: Path) -> None:
    """The least that makes a workbook; nothing installed writes one."""

    def link(kind: str, target: str) -> str:
        relation = f'<Relationship Id="r" Type="{_RELATION}/{kind}" Target="{target}"/>'
        return f'<Relationships xmlns="{_XML}/package/2006/relationships">{relation}</Relationships>'

    header = "".join(f'<c t="inlineStr"><is><t>{name}</t></is></c>' for name in frame.columns)
    body = ("".join(f"<c><v>{value}</v></c>" for value in row if value is not None) for row in frame.iter_rows())
    rows = "".join(f"<row>{row}</row>" for row in (header, *body))
    sheets = '<sheets><sheet name="Data" sheetId="1" r:id="r"/></sheets>'
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("_rels/.rels", link("officeDocument", "xl/workbook.xml"))
        archive.writestr("xl/workbook.xml", f'<workbook xmlns:r="{_RELATION}">{sheets}</workbook>')
        archive.writestr("xl/_rels/workbook.xml.rels", link("worksheet", "worksheets/data.xml"))
        archive.writestr("xl/worksheets/data.xml", f"<worksheet><sheetData>{rows}</sheetData></worksheet>")


def digits(rows: int, seed: int = 0) -> tuple[Bytes, Ints]:
    """scikit-learn's digits, turned and shifted at random, as uint8 [rows, 28, 28]; and their classes."""
    bunch, rng = load_digits(), np.random.default_rng(seed)
    drawn = [Image.fromarray((image * 15).astype(np.uint8)).resize((28, 28)) for image in bunch.images]
    picks = rng.integers(len(drawn), size=rows)
    moves = rng.uniform(-1, 1, (rows, 3)) * (15, 2, 2)
    moved = [
        drawn[pick].rotate(angle, Image.Resampling.BILINEAR, translate=(across, down))
        for pick, (angle, across, down) in zip(picks, moves, strict=True)
    ]
    return np.array(moved), bunch.target[picks]


def write_photos(count: int, path: Path) -> None:
    """A zip of unlabelled 1600x1200 JPEG files, cut from the two photos that scikit-learn ships."""
    photos = [Image.fromarray(photo).resize((2400, 1600)) for photo in load_sample_images().images]
    with zipfile.ZipFile(path, "w") as archive:
        for number, (left, top) in enumerate(np.random.default_rng(0).integers((800, 400), size=(count, 2))):
            file = io.BytesIO()
            photos[number % 2].crop((left, top, left + 1600, top + 1200)).save(file, "JPEG", quality=90)
            archive.writestr(f"{number}.jpg", file.getvalue())
