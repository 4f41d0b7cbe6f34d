"""Downloads from the Hugging Face Hub, into its usual cache."""

import errno
from collections.abc import Iterable
from pathlib import Path

from t5spec.checkpoint.folder import WEIGHT_FILES, shard_names
from t5spec.checkpoint.hf_config import parse_config, read_json
from t5spec.checkpoint.hf_tokenizer import SETTINGS_FILES, TOKENIZER_FILES
from t5spec.errors import T5SpecError, first_line


def download_description(name: str, *, progress: bool = False) -> Path:
    """Fetch a model's config and tokenizer, and return their folder."""
    config = _fetch_first(name, ["config.json"], progress)
    if config is None:
        raise T5SpecError(f"{name} on the Hugging Face Hub has no config.json; check the name")
    parse_config(read_json(config), name)  # refuses another architecture before its weights come
    tokenizer = _fetch_first(name, TOKENIZER_FILES, progress)
    if not tokenizer or tokenizer.suffix != ".json":
        for file in SETTINGS_FILES:
            _fetch_first(name, [file], progress)
    return config.parent


def download(name: str, *, progress: bool = False) -> Path:
    """Fetch a whole checkpoint, and return its folder."""
    folder = download_description(name, progress=progress)
    weights = _fetch_first(name, WEIGHT_FILES, progress)
    if weights and weights.suffix == ".json":
        for shard in shard_names(weights):
            _fetch_first(name, [shard], progress)
    return folder


def _fetch_first(name: str, files: Iterable[str], progress: bool) -> Path | None:
    """The first of `files` that the repository has. A copy in the cache needs no network."""
    import huggingface_hub as hub
    from huggingface_hub import errors
    from huggingface_hub.utils.tqdm import are_progress_bars_disabled, disable_progress_bars
    from huggingface_hub.utils.tqdm import enable_progress_bars as restore_progress_bars

    silence = not progress and not are_progress_bars_disabled()
    try:
        if silence:
            disable_progress_bars()
        for file in files:
            cached = hub.try_to_load_from_cache(name, file)
            if isinstance(cached, str):
                return Path(cached)
            try:
                if cached is None:  # anything else records that the file doesn't exist
                    return Path(hub.hf_hub_download(name, file))
            except errors.RemoteEntryNotFoundError:
                continue
        return None
    except errors.HFValidationError as error:
        raise T5SpecError(
            f"{name!r} is no file, folder or Hugging Face Hub name; check it, or try t5-small"
        ) from error
    except errors.GatedRepoError as error:
        raise T5SpecError(
            f"{name} is gated; accept its terms on the Hugging Face Hub and run `hf auth login`"
        ) from error
    except Exception as error:  # the Hub client lets its HTTP library's errors through
        raise _explain(name, error) from error
    finally:
        if silence:
            restore_progress_bars()


def _explain(name: str, error: BaseException) -> T5SpecError:
    responses = (getattr(each, "response", None) for each in (error, error.__cause__))
    if any(getattr(response, "status_code", None) in (401, 403, 404) for response in responses):
        return T5SpecError(
            f"there is no model {name!r} here or on the Hugging Face Hub; check the name, "
            "or run `hf auth login` if it is private"
        )
    if isinstance(error, OSError) and (error.filename or error.errno == errno.ENOSPC):
        return T5SpecError(
            f"can't store {name}: {first_line(error)}; set HF_HOME to another folder"
        )
    return T5SpecError(
        f"can't reach the Hugging Face Hub to download {name} ({type(error).__name__}); "
        "check the network and HF_HUB_OFFLINE, or name a local folder or .npz"
    )
