"""Both domains in two dimensions, before and after adaptation."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from core.exhibits.methods import Fitted
from core.methods import Weights, dann
from core.seeds import stream
from core.specs.exhibits import Domains, Exhibits, Scatter
from core.specs.methods.dann import DannSpec

_POINTS = 300


def exhibit(fitted: Fitted) -> Exhibits:
    spec, problem = fitted.model.spec, fitted.problem
    assert isinstance(spec, DannSpec) and problem.target is not None
    source, target = (x[stream(0, "domains").permutation(len(x))[:_POINTS]] for x in (problem.x, problem.target))

    def scatter(weights: Weights) -> Scatter:
        features = dann.embed(weights, spec, np.concatenate([source, target]), fitted.device).astype(float)
        directions, lengths, _ = randomized_svd(features - features.mean(0), 2, random_state=0)
        plane = directions * lengths
        points = (plane / (np.abs(plane).max() or 1)).round(3).tolist()
        return Scatter(source=points[: len(source)], target=points[len(source) :])

    before, after = scatter(fitted.controls["source_only"]), scatter(fitted.model.weights)
    return Exhibits(domains=Domains(before=before, after=after))
