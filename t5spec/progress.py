"""Progress, on standard error."""

import sys
from typing import Any

_LOG_SECONDS = 30
_LOG_LINE = "{n_fmt} of {total_fmt}{unit} done in {elapsed}, {remaining} to go"


class _LogLines:
    def write(self, text: str) -> None:
        if text.strip():
            print(text.strip(), file=sys.stderr)


def progress_bar(*arguments: Any, shown: bool, **keywords: Any) -> Any:
    """A terminal gets a live bar, and a log a plain line now and then."""
    from tqdm import tqdm  # a twentieth of a short run's time

    keywords.setdefault("unit", "")
    if shown and not sys.stderr.isatty():
        keywords |= {"file": _LogLines(), "bar_format": _LOG_LINE, "miniters": 1}
        keywords |= dict.fromkeys(("delay", "mininterval", "maxinterval"), _LOG_SECONDS)
    return tqdm(*arguments, leave=False, disable=not shown, **keywords)


def note(message: str) -> None:
    """A line that doesn't break into a bar."""
    if bars := sys.modules.get("tqdm"):
        bars.tqdm.write(message, sys.stderr)
    else:
        print(message, file=sys.stderr)
