"""Progress bars, on standard error."""

import sys
from typing import Any


def progress_bar(*arguments: Any, shown: bool, **keywords: Any) -> Any:
    """A terminal gets a live bar, and a log file an update now and then."""
    from tqdm import tqdm  # a twentieth of a short run's time

    interval = 0.2 if sys.stderr.isatty() else 10
    return tqdm(*arguments, leave=False, mininterval=interval, disable=not shown, **keywords)


def note(message: str) -> None:
    """A line that doesn't break into a bar."""
    if bars := sys.modules.get("tqdm"):
        bars.tqdm.write(message, sys.stderr)
    else:
        print(message, file=sys.stderr)
