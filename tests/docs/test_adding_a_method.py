"""The method that docs/architecture.md adds, in a copy of `core`, by the steps given there."""

import shutil
import subprocess
import sys

from tests.manual import ROOT, blocks

TRAIN = """
from tests.samples import accuracy, blobs, run
print(accuracy(run(blobs(), method="means", sharpness=2.0, split={"policy": "holdout"})))
"""


def test_two_files_and_a_place_in_the_union_add_a_method(tmp_path):
    core = shutil.copytree(ROOT / "core", tmp_path / "core")
    spec, code = blocks((ROOT / "docs/architecture.md").read_text(), "python")
    (core / "specs/methods/means.py").write_text(spec)
    (core / "methods/means.py").write_text(code)
    union = core / "specs/methods/__init__.py"
    joined = "\nfrom core.methods.means import MeansSpec\nMethodSpec = MeansSpec | "
    union.write_text(union.read_text().replace("\nMethodSpec = ", joined))
    (tmp_path / "tests").symlink_to(ROOT / "tests")

    done = subprocess.run([sys.executable, "-c", TRAIN], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert float(done.stdout) > 0.9
