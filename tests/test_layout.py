"""Imports point one way."""

import re

from conftest import ROOT

# From the bottom up. A module may import from its own package, and from those on a lower level.
LEVELS = ["errors", "atomic machine progress", "model", "checkpoint", "decoding", "text"]
LEVELS += ["files", "translator", "cluster evaluation server", "cli", "__init__ __main__"]
LEVEL = {name: level for level, names in enumerate(LEVELS) for name in names.split()}


def test_imports_point_down():
    for path in (ROOT / "t5spec").rglob("*.py"):
        own = path.relative_to(ROOT / "t5spec").parts[0].removesuffix(".py")
        for other in re.findall(r"(?:from|import) t5spec\.(\w+)", path.read_text("utf-8")):
            assert other == own or LEVEL[other] < LEVEL[own], f"{path} imports {other}"
