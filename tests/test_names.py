import ast
from collections import Counter

from tests.manual import ROOT


def test_no_class_name_has_two_meanings():
    files = [path for package in ("api", "cli", "core", "store", "worker") for path in (ROOT / package).rglob("*.py")]
    classes = [node for path in files for node in ast.parse(path.read_text()).body if isinstance(node, ast.ClassDef)]
    assert len(classes) > 100
    assert [name for name, count in Counter(each.name.lstrip("_") for each in classes).items() if count > 1] == []
