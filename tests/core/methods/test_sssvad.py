import numpy as np

from core.context import Context
from core.methods import TrainingSet
from core.methods.sssvad import SssvadSpec
from core.methods.sssvad import model as sssvad


def fitted(x, y, labels, **fields):
    """The weights, and their accuracy on the pool."""
    shown, spec, context = np.arange(len(y)) < labels, SssvadSpec(dataset="any", **fields), Context()
    train_set = TrainingSet(x.astype(np.float32), np.where(shown, y, -1), shown, "columns")
    weights = sssvad.train(train_set, spec, context)
    return weights, np.mean(sssvad.predict(weights, spec, x, context.device).argmax(1) == y)


def test_each_cluster_weighs_most_the_feature_in_which_it_is_tight():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    x = rng.normal(size=(400, 3))
    x[np.arange(400), y] = rng.normal(2, 0.05, 400)
    weights, _ = fitted(x, y, 20, clusters_per_class=1, gamma=0.0)
    np.testing.assert_allclose(weights["weights"].sum(1), 1)
    assert weights["weights"].argmax(1).tolist() == [0, 1]


def test_triplets_move_weight_to_the_feature_that_tells_classes_apart():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    x = rng.normal(size=(400, 5))
    x[:, 0] += 2 * y
    without, with_triplets = (fitted(x, y, 400, clusters_per_class=1, gamma=g)[0] for g in (0.0, 5.0))
    assert (with_triplets["weights"][:, 0] > 1.3 * without["weights"][:, 0]).all()


def test_several_clusters_cover_a_class_that_lies_in_two_places():
    rng, corner = np.random.default_rng(0), np.arange(200) % 4
    x = np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]])[corner] + rng.normal(0, 0.1, (200, 2))
    assert fitted(x, corner % 2, 8, clusters_per_class=2)[1] == 1
    assert fitted(x, corner % 2, 8, clusters_per_class=1)[1] < 0.8
