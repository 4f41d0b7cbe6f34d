"""Progress, on standard error."""

import sys
import time
from collections.abc import Callable
from typing import Any

_LOG_SECONDS = 30
_LOG_LINE = "{n_fmt} of {total_fmt}{unit} done in {elapsed}, {remaining} to go"
_WARM_UP_SECONDS = 10  # in these, much of the work is in sentences that aren't finished


class _LogLines:
    def write(self, text: str) -> None:
        if text.strip():
            print(text.strip(), file=sys.stderr)


def progress_bar(*arguments: Any, shown: bool, **keywords: Any) -> Any:
    """A terminal gets a live bar, and a log a plain line now and then."""
    from tqdm import tqdm  # a twentieth of a short run's time

    keywords.setdefault("unit", "")
    if shown and not sys.stderr.isatty():
        keywords = {"file": _LogLines(), "bar_format": _LOG_LINE, "miniters": 1} | keywords
        keywords |= dict.fromkeys(("delay", "mininterval", "maxinterval"), _LOG_SECONDS)
    return tqdm(*arguments, leave=False, disable=not shown, **keywords)


class TextProgress:
    """Counts texts, and estimates the time left by their characters. It starts at its first use."""

    def __init__(self, total: int, done: int, characters: int) -> None:
        """`characters` are those of the texts that are left."""
        self._total, self.done, self._characters = total, done, max(characters, 1)
        self._finished, self._next_update = 0, 0.0
        self._bar: Any = None

    def advance(self, characters: int, ahead: Callable[[], float]) -> None:
        """`ahead` gives the characters that are translated in texts which are still to come."""
        self._finished += characters
        if (now := time.monotonic()) < self._next_update:
            return
        if self._bar is None:
            self._start = now
            self._bar = progress_bar(
                total=self._characters, smoothing=0, shown=True, bar_format=" "
            )
        line = f"{self.done:,} of {self._total:,} texts done in {{elapsed}}"
        line += ", {remaining} to go" if now - self._start > _WARM_UP_SECONDS else ""
        self._bar.bar_format = line + (" |{bar}|" if sys.stderr.isatty() else "")
        self._bar.update(min(self._finished + int(ahead()), self._characters) - self._bar.n)
        self._next_update = now + 0.2

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def note(message: str) -> None:
    """A line that doesn't break into a bar."""
    if bars := sys.modules.get("tqdm"):
        bars.tqdm.write(message, sys.stderr)
    else:
        print(message, file=sys.stderr)
