"""Domain-adversarial training (Ganin et al., 2016), and the two networks that it is judged by."""

from collections.abc import Callable
from functools import partial
from math import ceil

import torch
from scipy.special import softmax
from torch import Tensor

from core.arrays import Array, Floats, Ints
from core.context import Context
from core.features.scaling import Scaler
from core.methods import Problem, Weights
from core.methods.blocks import in_blocks
from core.methods.dann.network import Network
from core.methods.dann.objective import DannObjective
from core.methods.dann.polarity import polarities_differ
from core.specs.methods.dann import DannSpec
from core.specs.methods.neural import epochs_for
from core.training.loop import fit
from core.training.phases import Phases

_BLOCK = 256


def train_with_controls(problem: Problem, spec: DannSpec, context: Context) -> tuple[Weights, dict[str, Weights]]:
    """The adapted network, and those that judge it.

    `source_only` has the same augmentation and never sees the target. `reverse`, if the spec asks for it, is adapted
    from the target, as the model labels it, back to the source.
    """
    assert problem.target is not None
    source, y, target = problem.x[problem.labelled], problem.y[problem.labelled], problem.target
    if spec.invert == "auto":
        spec = spec.replace(invert=polarities_differ(problem.x, target))
        if spec.invert:
            context.monitor.note("The domains differ in light on dark, so training also saw negatives (`invert`).")
    phases = Phases({"baseline_": 1, "": 2.3} | ({"reverse_": 2.3} if spec.reverse_validation else {}), context)

    def learn(phase: str, x: Array, y: Ints, unlabelled: Array | None, spec: DannSpec) -> Weights:
        objective = DannObjective(x, y, problem.classes, unlabelled, spec, context)
        phases.run(
            phase, partial(fit, objective, spec, [context.seed], sgd=spec.optimiser == "sgd", clip=spec.clip_norm)
        )
        weights = {name: tensor.cpu().numpy() for name, tensor in objective.network.state_dict().items()}
        return weights | {"mean": objective.pool.scaler.mean, "scale": objective.pool.scaler.scale}

    controls = {"source_only": learn("baseline_", source, y, None, spec)}
    adapted = learn("", source, y, target, spec)
    if spec.reverse_validation:
        assert spec.epochs and spec.batch_size
        steps = ceil(spec.epochs * max(len(source) / spec.batch_size, 1))
        as_long = spec.replace(epochs=epochs_for(steps, len(target), spec.batch_size))
        guesses = predict(adapted, spec, target, context.device).argmax(1)
        controls["reverse"] = learn("reverse_", target, guesses, problem.x, as_long)
    return adapted, controls


def train(problem: Problem, spec: DannSpec, context: Context) -> Weights:
    return train_with_controls(problem, spec, context)[0]


def predict(weights: Weights, spec: DannSpec, x: Array, device: torch.device) -> Floats:
    return softmax(_apply(Network.forward, weights, spec, x, device), axis=1)


def embed(weights: Weights, spec: DannSpec, x: Array, device: torch.device) -> Floats:
    """[N, width] features, as the two heads see them."""
    return _apply(Network.features, weights, spec, x, device)


@torch.inference_mode()
def _apply(
    part: Callable[[Network, Tensor], Tensor], weights: Weights, spec: DannSpec, x: Array, device: torch.device
) -> Floats:
    classes = len(weights[max(name for name in weights if name.startswith("label_head") and name.endswith("bias"))])
    network, scaler = Network(x.shape[1:], classes, spec).to(device), Scaler(weights["mean"], weights["scale"])
    network.load_state_dict({name: torch.tensor(weights[name]) for name in network.state_dict()})
    # In full float32, so that a GPU's scores are those of a downloaded model on a CPU.
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        return in_blocks(
            lambda block: part(network, torch.from_numpy(scaler(block)).to(device)).cpu().numpy(), x, _BLOCK
        )
