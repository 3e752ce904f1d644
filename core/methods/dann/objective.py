"""The loss: source cross-entropy + domain loss through the reversal layer + pseudo-labels on the target."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, softplus

from core.arrays import Array, Floats, Ints
from core.context import Context
from core.methods.dann.network import Network
from core.methods.dann.reversal import ramp, reverse_gradient
from core.specs.methods.dann import DannSpec
from core.training.augment import Augmentation, Restyle, dropout
from core.training.noise import Noise
from core.training.pseudo_labels import PseudoLabels, pseudo_label_loss
from core.training.rows import Batches, Pool

# Pseudo-labels fade in between these shares of training: earlier ones would mostly be wrong.
_TEACH_FROM, _TEACH_FULLY = 0.2, 0.4
# Clutter prepares the source for the target's backgrounds. The target has its own, so it gets less.
_TARGET_CLUTTER = 0.3
_SHARPENING = 2


class DannObjective:
    """For one run, on labelled rows `x` and unlabelled `target`. With no target it trains on the source alone.

    `taught` holds logits for the target's rows. Without them, the network's own guesses teach it.
    """

    def __init__(
        self,
        x: Array,
        y: Ints,
        classes: int,
        target: Array | None,
        taught: Floats | None,
        spec: DannSpec,
        context: Context,
    ) -> None:
        assert spec.batch_size and spec.invert != "auto"
        device, self._spec, self._sources = context.device, spec, len(x)
        self.pool = Pool(x if target is None else np.concatenate([x, target]), device)
        self.network = Network(x.shape[1:], classes, spec, context.seed)
        self._pseudo_labels = PseudoLabels(y, classes)
        self._taught = None if taught is None else torch.tensor(taught, device=device)
        self.model = nn.ModuleList([self.network, self._pseudo_labels]).to(device)
        domains = {"source": np.arange(len(x)), "target": np.arange(len(x), len(self.pool))}
        self.batches = [
            Batches([rows], spec.batch_size, [context.seed], name, device)
            for name, rows in domains.items()
            if len(rows)
        ]
        self._y = torch.tensor(y, dtype=torch.int64, device=device)
        self._augmentations = [self._augmentation(share * (spec.clutter or 0)) for share in (1, _TARGET_CLUTTER)]

    def _augmentation(self, clutter: float) -> Augmentation:
        spec, image, device = self._spec, self.pool.image, self.pool.device
        restyle = Restyle(image, bool(spec.invert), spec.tint or 0, clutter, device) if image else None
        return Augmentation(image, spec.warp or 0, spec.input_noise or 0, device, spec.zoom or 0, restyle)

    def figures(self, rows: Sequence[Tensor], noise: Noise, done: Tensor) -> dict[str, Tensor]:
        spec, network, sources = self._spec, self.network, rows[0].shape[1]
        clean = [self.pool[batch] for batch in rows]
        augmented = [augment(x, noise)[0] for augment, x in zip(self._augmentations, clean, strict=False)]
        features = network.features(torch.cat(augmented))
        logits = network.label_head(dropout(features[None], spec.dropout or 0, noise)[0]).float()
        figures = {"loss": cross_entropy(logits[:sources], self._y[rows[0][0]])}
        if len(rows) > 1:
            domain = network.domain_head(reverse_gradient(features, (spec.adversarial or 0) * ramp(done))).float()
            # Binary cross-entropy, with each domain counting half however few rows it has.
            domain_loss = (softplus(domain[:sources]).mean() + softplus(-domain[sources:]).mean()) / 2
            figures = {"loss": figures["loss"] + domain_loss, "label_loss": figures["loss"], "domain_loss": domain_loss}
        if len(rows) > 1 and spec.consistency:
            taught, figures["confident_share"] = self._target_loss(rows[1][0], clean[1][0], logits[sources:])
            fade = ((done - _TEACH_FROM) / (_TEACH_FULLY - _TEACH_FROM)).clamp(0, 1)
            figures["loss"] = figures["loss"] + spec.consistency * fade * taught
        return {name: figure[None] for name, figure in figures.items()}

    def _target_loss(self, rows: Tensor, clean: Tensor, student: Tensor) -> tuple[Tensor, Tensor]:
        if self._taught is not None:
            return pseudo_label_loss(_SHARPENING * self._taught[rows - self._sources], student, threshold=0, soft=True)
        with torch.no_grad():
            teacher = self.network(clean)
        # Only a network on pixels is prone to lose a class. Elsewhere the source's shares would do more harm than good.
        return self._pseudo_labels(teacher, student) if self.pool.image else pseudo_label_loss(teacher, student)
