"""Imports point one way."""

import ast
import re
import subprocess
import sys
from importlib.util import resolve_name

import pytest
from conftest import ROOT

# From the bottom up. A module may import from its own package, and from those on a lower level.
LEVELS = ["errors", "atomic machine progress", "model", "checkpoint", "decoding", "text"]
LEVELS += [
    "formats",
    "jobs",
    "translator",
    "sharing",
    "cluster evaluation server training",
    "cli",
    "__init__ __main__",
]
LEVEL = {name: level for level, names in enumerate(LEVELS) for name in names.split()}


def imported(source, package):
    """The parts of t5spec that a module of `package` imports."""
    for node in ast.walk(ast.parse(source)):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{base}.{alias.name}" for alias in node.names]
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(
            ("import_module", "__import__")
        ):
            names = re.findall(r"t5spec\.\w+", ast.unparse(node))
        for top, *rest in (name.split(".") for name in names):
            if top == "t5spec" and rest != ["__version__"]:
                yield rest[0] if rest and rest[0] in LEVEL else "__init__"


@pytest.mark.parametrize(
    ("source", "part"),
    [
        ("import t5spec.cli.flags", "cli"),
        ("import os, t5spec.cli as c", "cli"),
        ("from t5spec.cli import main", "cli"),
        ("from t5spec import (\n    cli,\n)", "cli"),
        ("def f():\n    from ..cli import main", "cli"),
        ("from .. import cli", "cli"),
        ("importlib.import_module(f't5spec.cli.{name}')", "cli"),
        ("from t5spec import Translator", "__init__"),
        ("import t5spec", "__init__"),
    ],
)
def test_each_form_of_import_is_seen(source, part):
    assert list(imported(source, "t5spec.text")) == [part]


def test_imports_point_down():
    for path in (ROOT / "t5spec").rglob("*.py"):
        parts = path.relative_to(ROOT).with_suffix("").parts
        for other in imported(path.read_text("utf-8"), ".".join(parts[:-1])):
            assert other == parts[1] or LEVEL[other] < LEVEL[parts[1]], f"{path} imports {other}"


def test_a_text_does_not_wait_for_the_jobs_modules():
    script = "import sys, t5spec.cli.translate; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "t5spec.translator" in loaded
    assert not {"t5spec.jobs.job", "t5spec.jobs.folder", "t5spec.formats.opening"} & set(loaded)


def test_the_server_has_one_door():
    for path in (ROOT / "t5spec" / "server").rglob("*.py"):
        source = path.read_text("utf-8")
        assert set(imported(source, "t5spec.server")) <= {"errors", "server", "sharing"}, path
        assert not re.search(r"t5spec\.sharing\.|\.translator\b", source), f"{path} goes round it"
