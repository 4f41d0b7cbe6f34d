"""Downloads from the Hugging Face Hub, into its usual cache. A name may end in `@REVISION`."""

import errno
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from t5spec.checkpoint.hf.folder import (
    ADAPTER_CONFIG,
    ADAPTER_WEIGHTS,
    CARD,
    DESCRIPTION_FILES,
    DRAFT,
    WEIGHT_FILES,
    describe_folder,
    import_torch,
    is_derived,
    refuse_converted,
    shard_names,
)
from t5spec.errors import T5SpecError, first_line

_ASKING_SECONDS = 3
_READ_SUFFIXES = (".safetensors", ".bin", ".json")


def repository_of(name: str) -> str:
    return name.partition("@")[0]


def revision_of(name: str) -> str | None:
    return name.partition("@")[2] or None


class Snapshot:
    """One commit of a model, whose config and tokenizer are fetched at once.

    Its files are listed once, and by the name that was given: a mirror may list only branches.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._failure: T5SpecError | None = None
        try:
            with _using_hub(name, progress=False):
                info = _info(name)
            self.commit, self._files = info.sha, {each.rfilename for each in info.siblings}
        except T5SpecError as error:
            # Another library may have left all that we need.
            if not (left := cached_snapshot(name, revision_of(name))):
                raise
            self.commit, self._files, self._failure = (
                left.name,
                {f.name for f in left.iterdir()},
                error,
            )
        refuse_converted(name, self._files)
        self.is_derived = is_derived(self._files)
        if not self.is_derived and "config.json" not in self._files:
            raise T5SpecError(f"{name} on the Hugging Face Hub has no config.json; check the name")
        # What builds on another model is small, so it comes whole.
        adapter = next((file for file in ADAPTER_WEIGHTS if file in self._files), "")
        files = [CARD, ADAPTER_CONFIG, adapter]
        files += [f"{DRAFT}/{file}" for file in (CARD, ADAPTER_CONFIG, ADAPTER_WEIGHTS[0])]
        self.folder = self._fetch(files if self.is_derived else DESCRIPTION_FILES)[0].parent
        if (revision := revision_of(name) or "main") != self.commit:
            with suppress(OSError):  # which is how a run without a network finds it
                (ref := self.folder.parents[1] / "refs" / revision).parent.mkdir(exist_ok=True)
                ref.write_text(self.commit)
        if not self.is_derived:  # refuses another architecture before its weights come
            describe_folder(self.folder, name)

    def with_weights(self, *, progress: bool = False) -> Path:
        weights = next((file for file in WEIGHT_FILES if file in self._files), "")
        if self._failure and not (weights or self.is_derived):
            raise self._failure
        if ".bin" in weights and not find_spec("torch"):
            import_torch(self._name)
        for path in self._fetch([weights], progress):
            if path.suffix == ".json":
                self._fetch(shard_names(path), progress)
        return self.folder

    def _fetch(self, files: Sequence[str], progress: bool = False) -> list[Path]:
        """Those of them that it has."""
        from huggingface_hub import hf_hub_download

        fetch = partial(hf_hub_download, repository_of(self._name), revision=self.commit)
        with _using_hub(self._name, progress):
            return [Path(str(fetch(file))) for file in files if file in self._files]


def latest_commit(name: str) -> str | None:
    """None if the Hub doesn't tell soon."""
    try:
        return str(_info(name, _ASKING_SECONDS).sha)
    except Exception:  # the Hub's client lets its HTTP library's errors through
        return None


def is_same_model(name: str, *commits: str) -> bool:
    """Whether they differ only in files that we don't read, such as a README. In doubt, not."""
    from huggingface_hub import model_info

    def contents(commit: str) -> dict[str, str | None]:
        info = model_info(
            repository_of(name), revision=commit, timeout=_ASKING_SECONDS, files_metadata=True
        )
        return {
            each.rfilename: each.blob_id
            for each in info.siblings or ()
            if each.rfilename.endswith(_READ_SUFFIXES) or each.rfilename in DESCRIPTION_FILES
        }

    try:
        first, second = map(contents, commits)
    except Exception:  # as above
        return False
    return first == second and all(first.values())


def cached_snapshot(name: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # it is no name on the Hub
        config = try_to_load_from_cache(repository_of(name), "config.json", revision=revision)
        return Path(config).parent if isinstance(config, str) else None
    return None


def _info(name: str, timeout: float | None = None) -> Any:
    from huggingface_hub import model_info

    return model_info(repository_of(name), revision=revision_of(name) or "main", timeout=timeout)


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
