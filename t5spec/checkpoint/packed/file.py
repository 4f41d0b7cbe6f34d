"""A file of weights as the CPU kernels read them. It is mapped, so processes share its memory.

After the weights come an index in JSON and that index's length. This is no stored format: a file
that doesn't suit is simply written again.
"""

import json
import os
import struct
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from t5spec.model.backend import Matrix, Table
from t5spec.model.tensors import Tensor
from t5spec.model.tuned.backend import Rows, TunedBackend, load_kernels
from t5spec.model.weights import Packing

_LENGTH = struct.Struct("<Q")
_PAGE = 4096
_HUGE_PAGE = 2 << 20


class Packer(Packing):
    """Writes down all that a model asks for. It keeps no matrix, so that model can't run."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._lock = file, threading.Lock()
        self._entries: dict[str, list[Any]] = {}
        self._tensors: dict[str, Tensor] = {}
        self._unwritten = bytearray()
        self._size = 0

    def matrix(self, name: str, make: Callable[[], Matrix]) -> None:
        matrix = make()
        self._add(name, matrix.bytes, matrix.form)

    def tensor(self, name: str, make: Callable[[], Tensor]) -> Tensor:
        self._tensors[name] = np.ascontiguousarray(make())
        return self._tensors[name]

    def table(self, name: str, make: Callable[[], Table]) -> None:
        table = make()
        self.tensor(name, lambda: table.take(range(table.size)))

    def seal(self, key: dict[str, Any]) -> None:
        """Backdates the file, so that any later change to it shows in its time."""
        # These come last, since a page that is read keeps its neighbours off a huge one.
        index: dict[str, Any] = {"key": key, "matrix_bytes": self._size}
        for name, tensor in self._tensors.items():
            self._add(name, tensor.reshape(-1).view(np.uint8), [tensor.dtype.str, tensor.shape])
        sealed = int(time.time()) // 2 * 2 - 2  # some file systems count in twos
        index |= {"sealed": sealed, "size": self._size, "entries": self._entries}
        text = json.dumps(index).encode()
        self._file.write(self._unwritten + text + _LENGTH.pack(len(text)))
        self._file.flush()
        os.utime(self._file.fileno(), (sealed, sealed))

    def _add(self, name: str, data: Tensor, form: object) -> None:
        with self._lock:
            self._entries[name] = [form, self._size, len(data)]
            padding = -len(data) % _PAGE
            self._size += len(data) + padding
            self._unwritten += data.data
            self._unwritten += bytes(padding)
            # Linux can put a file on huge pages only where it is written in whole ones.
            ready = len(self._unwritten) // _HUGE_PAGE * _HUGE_PAGE
            self._file.write(memoryview(self._unwritten)[:ready])
            self._unwritten = self._unwritten[ready:]


class Packed(Packing):
    is_complete = True

    def __init__(self, file: BinaryIO, index: dict[str, Any], ops: TunedBackend) -> None:
        self._entries, self._isa = index["entries"], ops.isa
        self._mapping = load_kernels().map_file(file.fileno(), index["matrix_bytes"])
        self._descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, self._descriptor)

    def matrix(self, name: str, make: Callable[[], Matrix]) -> Matrix:
        return self._mapping.matrix(self._isa, *self._entries[name])

    def tensor(self, name: str, make: Callable[[], Tensor]) -> Tensor:
        (dtype, shape), offset, size = self._entries[name]
        return np.frombuffer(os.pread(self._descriptor, size, offset), dtype).reshape(shape)

    def table(self, name: str, make: Callable[[], Table]) -> Table:
        """Reads each row when it is wanted. Most never are, and mapped they would all take room."""
        (dtype, (count, width)), offset, size = self._entries[name]
        step = size // count

        def take(rows: Sequence[int]) -> Tensor:
            parts = (os.pread(self._descriptor, step, offset + row * step) for row in rows)
            return np.frombuffer(b"".join(parts), dtype).reshape(len(rows), width)

        return Rows(count, take)


def open_packed(path: Path, key: dict[str, Any], ops: TunedBackend) -> Packed | None:
    """None unless the file is whole, untouched, and made for `key`."""
    try:
        with path.open("rb") as file:
            index = _read_index(file)
            return Packed(file, index, ops) if index["key"] == key else None
    except (OSError, ValueError, RuntimeError):  # the last if the file system can't map
        return None


def read_key(path: Path) -> dict[str, Any] | None:
    try:
        with path.open("rb") as file:
            return dict(_read_index(file)["key"])
    except (OSError, ValueError):
        return None


def _read_index(file: BinaryIO) -> dict[str, Any]:
    end = file.seek(-_LENGTH.size, os.SEEK_END)
    (length,) = _LENGTH.unpack(file.read(_LENGTH.size))
    if length > min(end, _HUGE_PAGE):
        raise ValueError("it has no index")
    size = file.seek(end - length)
    index = json.loads(file.read(length))
    state = size, os.fstat(file.fileno()).st_mtime
    if not isinstance(index, dict) or (index.get("size"), index.get("sealed")) != state:
        raise ValueError("it was changed")
    return index
