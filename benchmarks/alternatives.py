"""What someone would write in place of each request of `timings.py`, with their data already at hand."""

import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from sklearn.cluster import KMeans
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances_argmin
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torchvision.transforms import v2

from core.arrays import Bytes, Floats, Ints
from core.features.pretrained import Pretrained
from core.methods.dann.objective import DannNetwork, reverse_gradient
from core.methods.fixmatch.objective import FixMatchNetwork
from core.methods.supervised.smallnet import SmallNet

Learner = Callable[[Floats, Ints, Any], Any]
"""From the pool, its classes (-1 for none) and our run's resolved spec to something that has `predict`."""


def photos(path: Path, side: int = 224) -> Bytes:
    """[N, side, side, 3] upright, with JPEG's shortcut to a smaller size."""

    def read(file: Any) -> Image.Image:
        image = Image.open(file)
        image.draft("RGB", (side, side))
        return ImageOps.exif_transpose(image).resize((side, side), Image.Resampling.BICUBIC)

    with zipfile.ZipFile(path) as archive:
        return np.array([read(archive.open(name)) for name in archive.namelist()])


@torch.inference_mode()
def embedded(model: Pretrained, images: Bytes) -> Floats:
    """A float32 timm loop."""
    network: Any = model.network()
    mean, std = (torch.tensor(network.pretrained_cfg[key]) for key in ("mean", "std"))
    batches = (((batch / 255 - mean) / std).permute(0, 3, 1, 2) for batch in torch.from_numpy(images).split(32))
    return torch.cat([network(batch.contiguous()) for batch in batches]).numpy()


def nearest_centres(x: Floats, budget: int) -> Ints:
    return pairwise_distances_argmin(KMeans(budget, n_init=1, random_state=0).fit(x).cluster_centers_, x)


def spreading(x: Floats, y: Ints, spec: Any) -> Any:
    graph = LabelSpreading("knn", n_neighbors=spec.neighbours, alpha=0.9, n_jobs=-1)
    return make_pipeline(StandardScaler(), graph).fit(x, y)


def self_training(x: Floats, y: Ints, spec: Any) -> Any:
    kernel = Nystroem(n_components=spec.rank, random_state=0)
    return make_pipeline(StandardScaler(), kernel, SelfTrainingClassifier(LogisticRegression(C=spec.c))).fit(x, y)


def seeded_clusters(x: Floats, y: Ints, spec: Any) -> Any:
    """k-means from labelled rows. It answers with the cluster, and does not go on to name a class."""
    seeds = np.concatenate([np.flatnonzero(y == label)[: spec.clusters_per_class] for label in range(y.max() + 1)])
    start = StandardScaler().fit(x).transform(x[seeds])
    return make_pipeline(StandardScaler(), KMeans(len(seeds), init=start, max_iter=spec.iterations)).fit(x)


def logistic(x: Floats, y: Ints, spec: Any) -> Any:
    return make_pipeline(StandardScaler(), LogisticRegression()).fit(x[y >= 0], y[y >= 0])


def perceptron(x: Floats, y: Ints, spec: Any) -> Any:
    epochs = {"max_iter": spec.epochs, "n_iter_no_change": spec.epochs}
    network = MLPClassifier((256,), batch_size=spec.batch_size, learning_rate_init=spec.learning_rate, **epochs)
    return make_pipeline(StandardScaler(), network).fit(x[y >= 0], y[y >= 0])


class Loop:
    """Our networks in a plain float32 loop with Adam. One random warp serves a whole batch, which is the cheap way."""

    def __init__(self, images: Bytes, y: Ints, spec: Any) -> None:
        self.x, self.y, self.spec = torch.from_numpy(images).flatten(1) / 255, torch.from_numpy(y), spec
        self.pool, self.labelled = torch.arange(len(y)), torch.from_numpy(np.flatnonzero(y >= 0))
        self.shape, self.classes = (*images.shape[1:], 1), int(y.max()) + 1
        self._warp = v2.RandomAffine(15, (0.1, 0.1), (0.9, 1.1), interpolation=v2.InterpolationMode.BILINEAR)

    def warped(self, x: Tensor) -> Tensor:
        return self._warp(x.view(-1, 1, *self.shape[:2])).flatten(1)

    def draw(self, rows: Tensor, share: float = 1) -> Tensor:
        return rows[torch.randint(len(rows), (int(share * self.spec.batch_size),))]

    def label_loss(self, network: nn.Module) -> Tensor:
        rows = self.draw(self.labelled)
        return cross_entropy(network(self.warped(self.x[rows])), self.y[rows])

    def fit(self, network: nn.Module, loss: Callable[[Any], Tensor], epoch: Tensor) -> nn.Module:
        optimiser = torch.optim.Adam(network.parameters(), self.spec.learning_rate)
        for _ in range(self.spec.epochs * len(epoch) // self.spec.batch_size):
            optimiser.zero_grad()
            loss(network).backward()
            optimiser.step()
        return network.eval()


def _pseudo_label_loss(teacher: nn.Module, clean: Tensor, logits: Tensor) -> Tensor:
    with torch.no_grad():
        confidence, answers = teacher(clean).softmax(1).max(1)
    return (cross_entropy(logits, answers, reduction="none") * (confidence > 0.95)).mean()


def plain_smallnet(loop: Loop) -> nn.Module:
    return loop.fit(SmallNet(loop.shape, loop.classes, loop.spec), loop.label_loss, loop.labelled)


def plain_fixmatch(loop: Loop) -> nn.Module:
    student = FixMatchNetwork(loop.shape, loop.classes, loop.spec)
    teacher = AveragedModel(student, multi_avg_fn=get_ema_multi_avg_fn(loop.spec.averaging), use_buffers=True).eval()

    def loss(network: nn.Module) -> Tensor:
        teacher.update_parameters(network)
        clean, labelled = loop.x[loop.draw(loop.pool)], loop.draw(loop.labelled, 1 / 4)
        logits = network(loop.warped(torch.cat([clean, loop.x[labelled]])))
        taught = _pseudo_label_loss(teacher, clean, logits[: len(clean)])
        return cross_entropy(logits[len(clean) :], loop.y[labelled]) + taught

    return loop.fit(student, loss, loop.pool)


def plain_dann(loop: Loop) -> nn.Module:
    """The unlabelled rows stand for the target. A source-only network is trained first, as in our run."""

    def loss(network: DannNetwork) -> Tensor:
        source, target = loop.draw(loop.labelled), loop.x[loop.draw(loop.pool)]
        features = network.features(loop.warped(torch.cat([loop.x[source], target])))
        logits = network.label_head(features).chunk(2)
        domain = network.domain_head(reverse_gradient(features, torch.tensor(loop.spec.adversarial)))[:, 0]
        confusion = binary_cross_entropy_with_logits(domain, (torch.arange(len(domain)) < len(source)).float())
        return cross_entropy(logits[0], loop.y[source]) + confusion + _pseudo_label_loss(network, target, logits[1])

    loop.fit(DannNetwork(loop.shape, loop.classes, loop.spec), loop.label_loss, loop.labelled)
    return loop.fit(DannNetwork(loop.shape, loop.classes, loop.spec), loss, loop.labelled)


@torch.inference_mode()
def answers(network: nn.Module, images: Bytes) -> Tensor:
    return torch.cat([network(batch.flatten(1) / 255).argmax(1) for batch in torch.from_numpy(images).split(256)])
