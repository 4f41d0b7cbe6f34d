"""Downloads from the Hugging Face Hub, into its usual cache. A name may end in `@REVISION`."""

import errno
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from t5spec.checkpoint.hf.folder import (
    DESCRIPTION_FILES,
    WEIGHT_FILES,
    describe_folder,
    import_torch,
    shard_names,
)
from t5spec.errors import T5SpecError, first_line

_ASKING_SECONDS = 3


def repository_of(name: str) -> str:
    return name.partition("@")[0]


def revision_of(name: str) -> str | None:
    return name.partition("@")[2] or None


def download_description(name: str) -> Path:
    """Fetch a model's config and tokenizer. Their folder is named after their commit."""
    with _using_hub(name, progress=False):
        folder = _snapshot(name, revision_of(name), DESCRIPTION_FILES)
    if not any(folder.glob("*config.json")):
        raise T5SpecError(f"{name} on the Hugging Face Hub has no config.json; check the name")
    describe_folder(folder, name)  # refuses another architecture before its weights come
    return folder


def download(name: str, *, progress: bool = False) -> Path:
    """Fetch a whole checkpoint, all from one commit, and return its folder."""
    from huggingface_hub import file_exists

    folder = download_description(name)
    repository, commit = repository_of(name), folder.name
    with _using_hub(name, progress):
        for weights in (folder / file for file in WEIGHT_FILES):
            if ".bin" in weights.name and not find_spec("torch"):
                if weights.exists() or file_exists(repository, weights.name, revision=commit):
                    import_torch(name)
                continue
            if not weights.is_file():
                _snapshot(name, commit, [weights.name])
            if weights.is_file():
                if weights.suffix == ".json":
                    _snapshot(name, commit, shard_names(weights))
                break
    return folder


def latest_commit(name: str) -> str | None:
    """None if the Hub doesn't tell soon."""
    from huggingface_hub import model_info

    try:
        repository, revision = repository_of(name), revision_of(name)
        return model_info(repository, revision=revision, timeout=_ASKING_SECONDS).sha
    except Exception:  # the Hub's client lets its HTTP library's errors through
        return None


def cached_snapshot(name: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(repository_of(name), "config.json", revision=revision)
    return Path(config).parent if isinstance(config, str) else None


def _snapshot(name: str, revision: str | None, files: Sequence[str]) -> Path:
    """With those of `files` that the repository has, or without a network, that the cache has."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import LocalEntryNotFoundError

    try:
        return Path(
            snapshot_download(repository_of(name), revision=revision, allow_patterns=list(files))
        )
    except LocalEntryNotFoundError:
        # Another library may have left all that we need, though not all that we asked for.
        folder = cached_snapshot(name, revision)
        needed = ["config.json"] if files is DESCRIPTION_FILES else WEIGHT_FILES
        if folder and any((folder / file).is_file() for file in needed):
            return folder
        raise


@contextmanager
def _using_hub(name: str, progress: bool) -> Iterator[None]:
    from huggingface_hub.utils.tqdm import (
        are_progress_bars_disabled,
        disable_progress_bars,
        enable_progress_bars,
    )

    is_silenced = not (progress and sys.stderr.isatty()) and not are_progress_bars_disabled()
    try:
        if is_silenced:
            disable_progress_bars()
        yield
    except T5SpecError:
        raise
    except Exception as error:
        raise T5SpecError(_explained(name, error)) from error
    finally:
        if is_silenced:
            enable_progress_bars()


def _explained(name: str, error: BaseException) -> str:
    from huggingface_hub import errors

    if isinstance(error, errors.HFValidationError):
        return f"{name!r} is no file, folder or Hugging Face Hub name; check it, or try t5-small"
    if isinstance(error, errors.GatedRepoError):
        return f"{name} is gated; accept its terms on the Hugging Face Hub and run `hf auth login`"
    if isinstance(error, errors.RevisionNotFoundError):
        return (
            f"{repository_of(name)} has no revision {revision_of(name)!r}; "
            "name one of its branches, tags or commits"
        )
    responses = (getattr(each, "response", None) for each in (error, error.__cause__))
    if any(getattr(response, "status_code", None) in (401, 403, 404) for response in responses):
        return (
            f"there is no model {name!r} here or on the Hugging Face Hub; check the name, "
            "or run `hf auth login` if it is private"
        )
    if isinstance(error, OSError) and (error.filename or error.errno == errno.ENOSPC):
        return f"can't store {name}: {first_line(error)}; set HF_HOME to another folder"
    return (
        f"can't reach the Hugging Face Hub to download {name} ({type(error).__name__}); "
        "check the network and HF_HUB_OFFLINE, or name a local folder or .npz"
    )
