import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from core.methods import TrainingSet
from core.methods.logistic import fit_logistic, predict_logistic


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
@pytest.mark.parametrize("labels", [10, 150])
def test_the_baseline_is_scikit_learns_logistic_regression_on_standardised_features(load, labels):
    x, y = load(return_X_y=True)
    shown = np.random.default_rng(0).permutation(len(y)) < labels
    weights = fit_logistic(TrainingSet(x.astype(np.float32), np.where(shown, y, -1), shown, "columns"))
    reference = LogisticRegression(tol=1e-8, max_iter=1000).fit(scale(x)[shown], y[shown])
    np.testing.assert_allclose(predict_logistic(weights, x), reference.predict_proba(scale(x)), atol=0.01)
