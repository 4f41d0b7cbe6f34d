"""What a person's own acceptance rule is told about a drafted token."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Guess:
    """An `accept_rule` gets each drafted token in turn, until it returns False for one."""

    token: int
    position: int  # in its draft, from 0
    p: float  # its probability under the target
    q: float  # and under the drafter; 1 if that gave none
    distribution: NDArray[np.float32]  # the target's probability of every token in this place
    output: Sequence[int]  # the tokens before it
    delta: float
    uniform: float  # a random number in [0, 1), which follows the request's seed


AcceptRule = Callable[[Guess], bool]
