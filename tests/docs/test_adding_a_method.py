"""The package in docs/extending.md, installed with pip and used through a server."""

import os
import subprocess
import sys

import pytest

from core.errors import Unavailable
from core.model import Model
from tests.deployment import Deployment
from tests.manual import ROOT, blocks


def test_an_installed_package_adds_a_method_and_an_extractor(tmp_path):
    page, project, site = (ROOT / "docs/extending.md").read_text(), tmp_path / "project", tmp_path / "site"
    (project / "fewlabel_means").mkdir(parents=True)
    names = ["pyproject.toml", "fewlabel_means/__init__.py", "fewlabel_means/model.py"]
    for name, text in zip(names, blocks(page, "toml") + blocks(page, "python"), strict=True):
        (project / name).write_text(text)
    options = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, project], check=True)

    with Deployment(tmp_path) as deployment:
        deployment.environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(site), os.getenv("PYTHONPATH")]))
        api = deployment.listen("serve")
        catalog = api.read("/v1/catalog")
        assert "sharpness" in catalog["methods"]["means"]["properties"]
        assert "profiles" in catalog["features"]
        _, results = api.train(dataset="digits", method="means", features="profiles", sharpness=2.0)
        assert results["cells"][0]["accuracy"]["mean"] > 0.7
        file = api.read(f"/v1/runs/{results['model']}/model").content

    with pytest.raises(Unavailable, match="method 'means' is not installed here"):
        Model.from_bytes(file)
