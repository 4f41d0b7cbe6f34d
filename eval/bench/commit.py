"""Installs another commit of t5spec apart, to be timed beside the working tree."""

import subprocess
import sys
from pathlib import Path

from bench.setup import note
from t5spec import T5SpecError
from t5spec.checkpoint.cache import cache_folder

_CHECKOUT = Path(__file__).resolve().parents[2]


def python_for(commit: str) -> str:
    """The interpreter of an environment that holds that commit, with its own kernels."""
    whole = _run("git", "-C", _CHECKOUT, "rev-parse", "--verify", f"{commit}^{{commit}}").strip()
    folder = cache_folder() / "peers" / f"t5spec-{whole[:12]}"
    python, installed = folder / "bin" / "python", folder / "installed"
    if not installed.exists():
        note(f"Installing {commit} into {folder}, this once.")
        _run(sys.executable, "-m", "venv", "--clear", folder)
        _run(python, "-m", "pip", "install", f"git+{_CHECKOUT.as_uri()}@{whole}")
        installed.touch()
    return str(python)


def _run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise T5SpecError(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
    return done.stdout
