"""The ready-to-run specs that /docs offers. They use bundled data, bar the last two."""

from fastapi.openapi.models import Example

JOBS: dict[str, Example] = {
    "default": {"summary": "Every default: cross-validate on iris, then refit", "value": {"dataset": "iris"}},
    "m2": {
        "summary": "M2 on 1,797 digits with 50 labels",
        "value": {
            "dataset": "digits",
            "method": "m2",
            "prior": "normal",
            "divergence": "kl",
            "labels": {"policy": "stratified", "budget": 50},
        },
    },
    "fixmatch": {
        "summary": "FixMatch on the same digits and labels",
        "value": {
            "dataset": "digits",
            "method": "fixmatch",
            "epochs": 30,
            "labels": {"policy": "stratified", "budget": 50},
        },
    },
    "grid": {
        "summary": "A grid of priors and divergences",
        "value": {
            "dataset": "digits",
            "method": "m2",
            "labels": {"policy": "stratified", "budget": 50},
            "grid": {"prior": ["normal", "cauchy"], "divergence": ["kl", "hellinger"]},
        },
    },
    "policies": {
        "summary": "Which rows to label: random against VCNN, for two methods",
        "value": {
            "dataset": "wine",
            "split": {"policy": "kfold", "folds": 5},
            "labels": {"fraction": 0.1},
            "seeds": [0, 1, 2],
            "grid": {"method": ["propagation", "tsvm"], "labels.policy": ["random", "vcnn"]},
        },
    },
    "exclusion": {
        "summary": "Keep three clusters out of training; the report marks them",
        "value": {
            "dataset": "digits",
            "method": "supervised",
            "split": {"policy": "coverage", "exclude_train": 3},
        },
    },
    "mnist": {
        "summary": "M2 on MNIST with 100 labels (downloads MNIST once)",
        "value": {
            "dataset": "mnist",
            "method": "m2",
            "labels": {"policy": "stratified", "budget": 100},
            "seeds": [0, 1, 2],
        },
    },
    "dann": {
        "summary": "Adapt from USPS to MNIST without MNIST's labels (downloads both once)",
        "value": {"dataset": "usps", "method": "dann", "target": "mnist"},
    },
}
