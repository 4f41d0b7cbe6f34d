"""What t5spec raises and warns with."""

import importlib
import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from types import ModuleType
from typing import Any

# What transformers and CTranslate2 call ours.
FOREIGN_OPTIONS = {
    theirs: ours
    for ours, names in {
        "max_tokens": "max_new_tokens max_length max_decoding_length",
        "min_tokens": "min_new_tokens min_length min_decoding_length",
        "num_beams": "beam_size",
        "num_alternatives": "num_return_sequences num_hypotheses",
        "temperature": "do_sample sampling_temperature",
        "top_k": "sampling_topk",
        "top_p": "sampling_topp",
        "bad_words": "bad_words_ids suppress_sequences suppress_tokens",
        "output_prefix": "decoder_input_ids target_prefix",
        "draft_model": "assistant_model prompt_lookup_num_tokens",
        "num_draft": "num_assistant_tokens",
        "batch_size": "max_batch_size",
        "quantize": "compute_type load_in_8bit load_in_4bit",
        "dtype": "torch_dtype",
    }.items()
    for theirs in names.split()
}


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


def unknown_option(name: str, known: Collection[str]) -> TypeError:
    """Names our option for another library's, and otherwise lists those that the call takes."""
    remedy = f"there are {', '.join(known)}"
    if ours := FOREIGN_OPTIONS.get(name):
        place = "" if ours in known else ", where the translator or the decoder is made"
        remedy = f"use {ours}{place}, as docs/migrating.md shows"
    return TypeError(f"there is no option {name}; {remedy}")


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
