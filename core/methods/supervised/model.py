"""Learning from the labelled rows alone."""

from collections.abc import Sequence

import torch
from scipy.special import softmax
from torch import Tensor, nn

from core.arrays import Array, Floats, Weights
from core.context import Context
from core.methods import TrainingSet
from core.methods.logistic import fit_logistic, predict_logistic
from core.methods.mlp import Classifier, cross_entropy, predict_mlp, weights_of
from core.methods.supervised import SupervisedSpec
from core.methods.supervised.smallnet import SmallNet
from core.seeds import stream
from core.training.augment import Augmentation
from core.training.loop import fit
from core.training.networks import classes_of, initialise, outputs, saved
from core.training.noise import Noise
from core.training.rows import Batches, DeviceRows


class _CrossEntropy:
    def __init__(self, train_set: TrainingSet, spec: SupervisedSpec, context: Context) -> None:
        seeds, device = [context.seed], context.device
        self.pool = DeviceRows(train_set.x, device)
        self.model: nn.Module
        if spec.model == "smallnet":
            self.model = SmallNet(train_set.x.shape[1:], train_set.classes, spec)
            initialise(self.model, stream(context.seed, "smallnet"))
            augment = Augmentation(self.pool.image, spec.warp, spec.input_noise, device)
            self._log_q = lambda x, noise: self.model(augment(x, noise)[0], noise).log_softmax(-1)[None]
        else:
            self._log_q = classifier = Classifier(self.pool, train_set.classes, spec, seeds)
            self.model = nn.ModuleDict({"classifier": classifier})
        self.model.to(device)
        self.batches = [Batches([train_set.labelled], spec.batch_size, seeds, "labelled", device)]
        self._y = torch.tensor(train_set.y, dtype=torch.int64, device=device)

    def losses(self, rows: Sequence[Tensor], noise: Noise, done: Tensor) -> dict[str, Tensor]:
        return {"loss": cross_entropy(self._log_q(self.pool[rows[0]], noise), self._y[rows[0]])}


def train(train_set: TrainingSet, spec: SupervisedSpec, context: Context) -> Weights:
    if not spec.neural:
        return fit_logistic(train_set)
    fit(objective := _CrossEntropy(train_set, spec, context), spec, context)
    model, pool = objective.model, objective.pool
    return saved(model, pool) if spec.model == "smallnet" else weights_of(model, 0, pool)


def predict(weights: Weights, spec: SupervisedSpec, x: Array, device: torch.device) -> Floats:
    if spec.model == "smallnet":
        network = SmallNet(x.shape[1:], classes_of(weights, "head"), spec)
        return softmax(outputs(network, SmallNet.forward, weights, x, device), axis=1)
    return predict_mlp(weights, spec, x) if spec.neural else predict_logistic(weights, x)
