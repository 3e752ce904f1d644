"""The alternatives, with their default settings: CatBoost on tables, and logistic regression on embeddings."""

from typing import Any

import numpy as np
from catboost import CatBoostClassifier
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.real_work.data import Data
from core.arrays import Array, Ints


def logistic() -> Any:
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))


def fit(rival: str, data: Data, rows: Ints, seed: int) -> tuple[Array, Array]:
    """The predicted class of every row, and the lead of its probability over the next one."""
    categories = list(data.x.select_dtypes(exclude="number"))
    x = data.x.assign(**{name: data.x[name].astype(object).fillna("").astype(str) for name in categories})
    if len(set(data.y[rows])) < 2:
        model = DummyClassifier()
    elif rival == "CatBoost":
        model = CatBoostClassifier(cat_features=categories, random_seed=seed, verbose=False, allow_writing_files=False)
    else:
        model = logistic()
    scores = model.fit(x.iloc[rows], data.y[rows]).predict_proba(x)
    ranked = np.sort(np.pad(scores, ((0, 0), (1, 0))))
    return np.asarray(model.classes_)[scores.argmax(1)], ranked[:, -1] - ranked[:, -2]


def margin_loop(rival: str, data: Data, order: Ints, sizes: list[int], seed: int) -> Array:
    """The test accuracy at each size. It starts with the first rows of `order`, and then labels the most doubtful."""
    test, rows, accuracies = data.parts[1], order[: sizes[0]], []
    for size in [*sizes[1:], sizes[-1]]:
        predicted, margins = fit(rival, data, rows, seed)
        accuracies.append(np.mean(predicted[test] == data.y[test]))
        free = order[~np.isin(order, rows)]
        rows = np.concatenate([rows, free[np.argsort(margins[free], kind="stable")[: size - len(rows)]]])
    return np.array(accuracies)


def adapted(source: Data, target: Data) -> tuple[float, float]:
    """The test accuracy on the target of logistic regression on the source alone, and after subspace alignment."""
    from skada import SubspaceAlignment

    (taught, _), (pool, test) = source.parts, target.parts
    classes, y = np.unique(source.y[taught], return_inverse=True)
    own, other = source.x.to_numpy(), target.x.to_numpy()
    alone = logistic().fit(own[taught], y).predict(other[test])
    aligned = SubspaceAlignment(LogisticRegression(max_iter=1000), n_components=64, random_state=0).fit(
        np.concatenate([own[taught], other[pool]]),
        np.concatenate([y, np.full(len(pool), -1)]),
        sample_domain=np.repeat([1, -2], [len(taught), len(pool)]),
    )
    answers = alone, aligned.predict(other[test], sample_domain=np.full(len(test), -2))
    first, second = (float(np.mean(classes[each] == target.y[test])) for each in answers)
    return first, second
