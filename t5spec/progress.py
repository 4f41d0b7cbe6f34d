"""Progress bars, on standard error."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(*arguments: Any, shown: bool, **keywords: Any) -> Any:
    """A terminal gets a live bar, and a log file an update now and then."""
    interval = 0.2 if sys.stderr.isatty() else 10
    return tqdm(*arguments, leave=False, mininterval=interval, disable=not shown, **keywords)
