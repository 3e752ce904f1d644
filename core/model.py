"""A trained model with its own preprocessing, and its file: a zip of JSON and safetensors."""

import io
import json
import zipfile
from dataclasses import dataclass
from typing import Self

import numpy as np
import safetensors.numpy
from pydantic import ValidationError

from core.arrays import Floats, Weights, blocks
from core.context import Context
from core.errors import BadData, Diverged, Failure, Unavailable
from core.features.cache import CachedDataset
from core.features.encoder import Encoder
from core.methods.registry import METHODS, parse_spec
from core.plan import Json, faults, run_spec
from core.recognition import TrainingRows
from core.specs.experiment import ExperimentSpec
from core.specs.features import feature_names
from core.wording import quoted

_FORMAT = 2
_MANIFEST, _WEIGHTS = "model.json", "weights.safetensors"
_BLOCK = 32_768


@dataclass(frozen=True)
class Model:
    spec: ExperimentSpec
    classes: tuple[str, ...]
    encoder: Encoder
    weights: Weights
    exact: bool = False
    """Whether spellings such as AA and Aa are different classes."""
    training_rows: TrainingRows | None = None
    """Older files lack this."""

    def predict(self, data: CachedDataset, context: Context) -> Floats:
        """float32 [rows, classes] scores for every row of `data`."""
        method, rows = METHODS[self.spec.method], len(data)
        scores = np.empty((rows, len(self.classes)), np.float32)
        for block in blocks(rows, _BLOCK):
            x = self.encoder.encode(data, np.arange(block.start, block.stop), context)
            found = method.predict(self.weights, self.spec, x, context.device)
            if not np.isfinite(found).all():
                raise Diverged(
                    "The model's scores are not finite. Look for extreme values, or lower the learning rate."
                )
            if found.shape != scores[block].shape or found.min() < 0 or not np.allclose(found.sum(1), 1, atol=1e-3):
                raise Failure(
                    f"The method '{method.name}' must give each row a score per class, from 0 and summing to 1."
                )
            scores[block] = found
            context.monitor.progress(block.stop / rows)
        return scores

    def to_bytes(self) -> bytes:
        manifest = {
            "format": _FORMAT,
            "classes": self.classes,
            "spec": run_spec(self.spec),
            "encoder": self.encoder.model_dump(),
            "exact": self.exact,
            "training_rows": self.training_rows and self.training_rows.model_dump(),
        }
        weights = {name: np.asarray(array, order="C") for name, array in self.weights.items()}
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            # A bare ZipInfo has a fixed date, so the same model is the same file.
            archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, indent=1, ensure_ascii=False))
            archive.writestr(zipfile.ZipInfo(_WEIGHTS), safetensors.numpy.save(weights))
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                manifest = json.loads(archive.read(_MANIFEST))
                weights = safetensors.numpy.load(archive.read(_WEIGHTS))
            if manifest["format"] > _FORMAT:
                raise BadData("This model comes from a newer fewlabel. Upgrade to use it.")
            spec = _installed(manifest["spec"])
            encoder = Encoder.model_validate(_encoder_parts(manifest))
            rows = TrainingRows.model_validate(kept) if (kept := manifest.get("training_rows")) else None
            return cls(spec, tuple(manifest["classes"]), encoder, weights, bool(manifest.get("exact")), rows)
        except (zipfile.BadZipFile, KeyError, TypeError, ValueError, safetensors.SafetensorError) as error:
            raise BadData(
                f"This is not a whole fewlabel model: expected the zip of {_MANIFEST} and {_WEIGHTS} that "
                "GET /v1/runs/{id}/model returns."
            ) from error


def _installed(spec: Json) -> ExperimentSpec:
    for noun, name, installed in ("method", spec["method"], METHODS), ("extractor", spec["features"], feature_names()):
        if name not in installed:
            raise Unavailable(
                f"This model's {noun} {quoted(name)} is not installed here. Install the package that adds it."
            )
    try:
        return parse_spec(spec)
    except ValidationError as error:
        raise Unavailable(
            f"This model was trained with another version of the method {quoted(spec['method'])}, or with a plug-in "
            f"that is not installed here ({faults(error.errors())[0]}). Install the versions that trained it."
        ) from error


def _encoder_parts(manifest: Json) -> Json:
    """In format 1, an encoder was for either a table or images."""
    encoder = manifest["encoder"]
    if manifest["format"] > 1:
        return encoder
    images = {"kind": "images", "extractor": encoder["features"], "size": encoder["canvas"]}
    return {"parts": [images if encoder["canvas"] else {"kind": "columns", "columns": encoder["columns"]}]}
