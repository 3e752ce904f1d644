"""The semi-supervised variational autoencoder M2 (Kingma et al., 2014), with any prior and divergence."""

import base64
import io
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from PIL import Image

from core.arrays import Array, Bytes, Floats, Weights
from core.context import Context
from core.methods import PackedRun, Trained, TrainingSet
from core.methods.m2 import M2Spec
from core.methods.m2.networks import Decoder
from core.methods.m2.objective import M2Objective
from core.methods.m2.priors import PRIORS
from core.methods.mlp import predict_mlp, weights_of
from core.seeds import stream
from core.specs.diagnostics import Diagnostics, Samples
from core.training.loop import Training, fit

_STYLES, _MOST_CLASSES = 8, 30


def train(train_set: TrainingSet, spec: M2Spec, context: Context) -> Weights:
    """The weights hold the classifier, the encoder and the decoder."""
    objective = M2Objective([PackedRun(train_set, spec, context)])
    fit(objective, spec, context)
    return weights_of(objective.model, 0, objective.pool)


def train_pack(runs: Sequence[PackedRun[M2Spec]]) -> Iterator[tuple[int, Weights | Exception]]:
    objective, finished = M2Objective(runs), list(range(len(runs)))
    for run, ending in Training(objective, runs[0].spec, [run.context for run in runs]).run():
        finished.remove(run)
        yield run, ending
    for run in finished:
        yield run, weights_of(objective.model, run, objective.pool)


def predict(weights: Weights, spec: M2Spec, x: Array, device: torch.device) -> Floats:
    return predict_mlp(weights, spec, x)


@torch.inference_mode()
def diagnose(
    trained: Trained, train_set: TrainingSet, classes: Sequence[str], spec: M2Spec, context: Context
) -> Diagnostics:
    """Images that the decoder draws for each class, from the prior."""
    if train_set.features != "pixels":
        return Diagnostics()
    x = train_set.x
    random, shown = stream(0, "samples"), classes[:_MOST_CLASSES]
    u = torch.from_numpy(random.standard_normal((_STYLES, spec.latent_size), np.float32))
    z = PRIORS[spec.prior].squashed(u) if spec.squash_latent else PRIORS[spec.prior].latent(u)
    y = torch.eye(len(shown), len(classes))

    decoder = Decoder(x[0].size, len(classes), spec.latent_size, [random])
    decoder.load_state_dict(
        {key: torch.tensor(trained.weights[f"decoder.{key}"])[None] for key in decoder.state_dict()}
    )
    logits = decoder(z.repeat(len(shown), 1)[None], y.repeat_interleave(_STYLES, 0)[None])
    images = (255 * logits.sigmoid()).round().byte().view(len(shown), _STYLES, *x.shape[1:]).numpy()
    return Diagnostics(samples=[Samples(label=name, png=_strip(own)) for name, own in zip(shown, images, strict=True)])


def _strip(images: Bytes) -> str:
    """[N, H, W, C] side by side, as a base64 PNG."""
    pixels, file = np.hstack(list(images)), io.BytesIO()
    Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()
