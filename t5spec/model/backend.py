"""The few ops that T5 is made of. `stock.py` and `tuned.py` each implement them.

Activations are `[rows, width]`, one row per token. The sequences of a batch follow one another
with no padding, and a `Layout` tells attention where each begins.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import mlx.core as mx

from t5spec.model.config import Activation
from t5spec.model.quantize import Weight

# These belong to the backend that made them.
Matrix = Any
Plan = Any
# An array of the backend's `xp`: NumPy's, or MLX's and still lazy.
Small = Any


@dataclass(frozen=True)
class Layout:
    """Which keys each query sees.

    Sequence i has `query_counts[i]` rows. Its keys and values lie at `key_slots[i]`, in order of
    position, and in self-attention the last of them belong to its queries. A causal query sees no
    later key, and only `window` keys in all if that is set.
    """

    query_counts: Sequence[int]
    key_slots: Sequence[Sequence[int]]
    causal: bool = False
    window: int | None = None


class Norm(NamedTuple):
    weight: mx.array
    epsilon: float


class Ranking(NamedTuple):
    best: Small
    best_logprob: Small
    candidate_logprob: Small


class Backend(Protocol):
    name: str  # "cpu-tuned", "cpu-stock" or "gpu"
    device: mx.Device
    xp: Any  # the array module that suits work on logits
    exact: bool  # whether a row's result is independent of the rows beside it
    cheap_sync: bool  # whether to wait for each drafted token
    free_rows: float  # about how many rows a pass takes before arithmetic outweighs memory
    load_threads: int

    def matrix(
        self, parts: Sequence[Weight], *, gated: bool = False, sparse: bool = False
    ) -> Matrix:
        """Join `[outputs, inputs]` weights. If `gated`, the first of two gates the second.

        `sparse` promises inputs that are mostly zero, and no norm or activation.
        """

    def take(self, table: mx.array, rows: Sequence[int] | Small) -> mx.array:
        """A float32 copy of the given rows."""

    def linear(
        self,
        x: mx.array,
        matrix: Matrix,
        *,
        norm: Norm | None = None,
        activation: Activation = "none",
        residual: mx.array | None = None,
    ) -> mx.array:
        """`residual + activation(rms_norm(x) @ matrix.T)`."""

    def grow(self, cache: mx.array | None, shape: tuple[int, int, int]) -> mx.array:
        """A `[2 * heads, slots, head size]` cache that begins with the slots of `cache`."""

    def slots(self, slots: Sequence[int]) -> Plan:
        """Prepare the destinations of a pass's `store`s."""

    def store(self, cache: mx.array, projected: mx.array, slots: Plan) -> mx.array:
        """Write the keys and values that end each row into `cache`, in place.

        The write is lazy, and has happened once the result or its dependents are evaluated.
        """

    def plan(self, layout: Layout) -> Plan:
        """Prepare a layout, once for all the layers of a pass."""

    def attend(
        self,
        projected: mx.array,
        cache: mx.array | None,
        plan: Plan,
        heads: int,
        bias: mx.array | None = None,
    ) -> mx.array:
        """Unscaled attention of the queries that begin each row.

        Without a cache, the keys and values follow the queries, and slots are row numbers.
        `bias` is `[heads, 2 * reach + 1]`, indexed by the key's position less the query's.
        """

    def fuse(self, x: mx.array) -> mx.array:
        """`x`, with the freedom to compute all the pending ops behind it as one."""

    def rank(self, logits: mx.array, candidates: Sequence[int] | None = None) -> Ranking:
        """Each row's best token, and the log-probabilities of that and of the row's candidate."""

    def export(self, logits: mx.array) -> Small:
        """`logits` as an array of `xp`."""


def to_host(*arrays: Small) -> list[Any]:
    """The arrays as lists, for one wait on the device."""
    if lazy := [array for array in arrays if isinstance(array, mx.array)]:
        mx.eval(lazy)
    return [array.tolist() for array in arrays]
