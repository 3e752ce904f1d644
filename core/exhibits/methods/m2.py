"""Images that M2's decoder draws for each class, from the prior."""

import base64
import io

import numpy as np
import torch
from PIL import Image

from core.arrays import Bytes
from core.exhibits.methods import Fitted
from core.methods.m2.networks import Decoder
from core.methods.m2.priors import PRIORS
from core.seeds import stream
from core.specs.exhibits import Exhibits, Samples
from core.specs.methods.m2 import M2Spec

_STYLES, _MOST_CLASSES = 8, 30


@torch.inference_mode()
def exhibit(fitted: Fitted) -> Exhibits:
    model, spec, x = fitted.model, fitted.model.spec, fitted.problem.x
    assert isinstance(spec, M2Spec) and spec.latent_size
    if fitted.problem.features != "pixels":
        return Exhibits()
    random, shown = stream(0, "samples"), model.classes[:_MOST_CLASSES]
    u = torch.from_numpy(random.standard_normal((_STYLES, spec.latent_size), np.float32))
    z = PRIORS[spec.prior].squashed(u) if spec.squash_latent else PRIORS[spec.prior].latent(u)
    y = torch.eye(len(shown), len(model.classes))

    decoder = Decoder(x[0].size, len(model.classes), spec.latent_size, [random])
    decoder.load_state_dict({key: torch.tensor(model.weights[f"decoder.{key}"])[None] for key in decoder.state_dict()})
    logits = decoder(z.repeat(len(shown), 1)[None], y.repeat_interleave(_STYLES, 0)[None])
    images = (255 * logits.sigmoid()).round().byte().view(len(shown), _STYLES, *x.shape[1:]).numpy()
    return Exhibits(samples=[Samples(label=name, png=_strip(own)) for name, own in zip(shown, images, strict=True)])


def _strip(images: Bytes) -> str:
    """[N, H, W, C] side by side, as a base64 PNG."""
    pixels, file = np.hstack(list(images)), io.BytesIO()
    Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()
