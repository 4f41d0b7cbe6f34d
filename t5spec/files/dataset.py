"""A data set of the `datasets` library: on the Hub, in a folder of data files, or saved to disk."""

from pathlib import Path
from typing import Any

from t5spec.errors import OptionError, first_line, import_extra
from t5spec.files.arrow import BATCH_ROWS, ArrowTable
from t5spec.files.base import FileOptions, listed


def load_split(name: str, config: str | None, split: str | None, usual: str | None = None) -> Any:
    """With no `split`, the only one there is, or else the `usual` one."""
    datasets = import_extra("datasets", "data", "reading a data set")
    datasets.disable_progress_bars()
    folder = Path(name)
    if name.startswith((".", "/")) and not folder.is_dir():
        raise OptionError(f"there is no folder {name}; for one file, use `input`")
    try:
        if (folder / "state.json").is_file() or (folder / "dataset_dict.json").is_file():
            loaded = datasets.load_from_disk(name)
        else:
            # Naming the split spares the preparation of the others, where the library can.
            loaded = datasets.load_dataset(name, config, split=split)
    except Exception as error:  # each of its readers has errors of its own
        raise OptionError(
            f"can't load the data set {name} ({first_line(error):.300}); "
            "check the name, `config`, `split` and the network"
        ) from error
    if not isinstance(loaded, dict):
        return loaded
    split = split or (next(iter(loaded)) if len(loaded) == 1 else usual)
    if split not in loaded:
        raise OptionError(f"{name} has the splits {listed(list(loaded))}; name one with `split`")
    return loaded[split]


def open_dataset(name: str, dataset: Any, options: FileOptions, output_format: str) -> ArrowTable:
    tables = dataset.with_format("arrow")
    schema = dataset.data.schema
    return ArrowTable(name, schema, lambda: tables.iter(BATCH_ROWS), options, output_format)
