"""What t5spec raises and warns with."""

import importlib
import math
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from types import ModuleType
from typing import Any


class T5SpecError(ValueError):
    """A problem that the user can mend. The message names the cause and the remedy."""


class OptionError(T5SpecError):
    """Its message marks options as `name`, which the command line respells as --name."""


class RequestError(T5SpecError):
    """`details` are for a client's program: OpenAI's `param` and `code`, or a table's `columns`."""

    def __init__(self, message: str, status: int = 400, **details: Any) -> None:
        super().__init__(message)
        self.status, self.details = status, details


class T5SpecWarning(UserWarning):
    """Something works, but not as well as it could."""


class OptionWarning(T5SpecWarning):
    """Its message marks options as an `OptionError`'s does."""


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Says which of many inputs an error is about."""
    try:
        yield
    except T5SpecError as error:
        error.args = (f"{place}: {error}",)
        raise


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise T5SpecError(
            f"{purpose} needs {error.name or module}; "
            f'install it with `pip install ".[{extra}]"` in a checkout of t5spec'
        ) from error


def first_line(error: BaseException) -> str:
    """Another library's message, short enough to quote in one of ours."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def check_whole(
    name: str, value: object, least: float, most: float = math.inf, otherwise: str = ""
) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        span = f" from {least} to {most}" if most < math.inf else f" of {least} or more"
        span = span if least > -math.inf else ""
        choice = f"{otherwise} or " if otherwise else ""
        raise OptionError(f"`{name}` must be {choice}a whole number{span}, not {value!r:.40}")


def check_real(name: str, value: Any, least: float, most: float) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or value < least or not value <= most:
        raise OptionError(f"`{name}` must be a number from {least} to {most}, not {value!r:.40}")
