"""The real datasets, each divided once into a training part and a test part."""

import io
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from core.arrays import Array, Ints

_TRAINING_SHARE = 0.7
_TEXTS = 4000


@dataclass(frozen=True)
class Data:
    name: str
    x: pd.DataFrame
    """What a rival sees: a table's own columns, or embeddings."""
    y: Array
    """The true class names."""
    photos: list[bytes] | None = None

    @property
    def parts(self) -> tuple[Ints, Ints]:
        """The training rows and the test rows. Defaults are tuned within the former."""
        rows, cut = np.random.default_rng(0).permutation(len(self.y)), int(_TRAINING_SHARE * len(self.y))
        return rows[:cut], rows[cut:]

    def file(self, rows: Ints, folder: Callable[[int], str] = lambda _: "") -> tuple[str, bytes]:
        """The name and content of an upload, without labels but for those that `folder` gives each photo."""
        if self.photos is None:
            return f"{self.name}.csv", self.x.iloc[rows].to_csv(index_label="id").encode()
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            for row in rows:
                archive.writestr(f"{folder(row)}{row}.jpg", self.photos[row])
        return f"{self.name}.zip", file.getvalue()


@dataclass(frozen=True)
class Shelf:
    root: Path
    cache: Path

    def cached(self, name: str, compute: Callable[[], Array]) -> Array:
        if not (path := self.cache / f"{name}.npy").exists():
            np.save(path, compute())
        return np.load(path)

    def tables(self) -> list[Data]:
        frames = {path.stem: pd.read_csv(path, na_values="?") for path in sorted(self.root.glob("tables/*.csv"))}
        return [Data(name, each.drop(columns="label"), each["label"].to_numpy(str)) for name, each in frames.items()]

    def texts(self, name: str) -> Data:
        """As MiniLM embeddings, which fewlabel gets as a table of numbers."""
        frame = pd.read_csv(self.root / "text" / f"{name}.csv", nrows=_TEXTS)

        def embed() -> Array:
            from sentence_transformers import SentenceTransformer

            return SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").encode(list(frame["text"]))

        return Data(name, pd.DataFrame(self.cached(name, embed)).add_prefix("x"), frame["label"].to_numpy(str))

    def photos(self, name: str) -> Data:
        """fewlabel gets the files, and its rivals the DINOv2 embeddings that it makes of them."""
        from core.context import Context
        from core.data.readers import read_upload
        from core.features.cache import CachedDataset
        from core.features.encoder import features_of
        from core.specs.dataset import ImportOptions

        path, context = self.root / "photos" / f"{name}.zip", Context()
        with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(path) as archive:
            dataset = read_upload(path, path.name, ImportOptions(), Path(scratch), context.monitor)
            rows = np.arange(len(dataset))
            x = self.cached(name, lambda: features_of("dinov2", CachedDataset.over(dataset), rows, context))
            files = list(map(archive.read, dataset.ids.texts()))
            return Data(name, pd.DataFrame(x), np.array(dataset.labels.names(rows)), files)
