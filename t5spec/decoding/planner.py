"""Gives each row its plan, and keeps the clock away from rows whose text it could change."""

from collections.abc import Sequence

from t5spec.decoding.context import Context
from t5spec.decoding.proposals import Proposal
from t5spec.decoding.request import Request
from t5spec.decoding.tuner import Plan, Tuner


class Planner:
    """Lossless rows follow the decoder's tuner, which times every pass.

    Any other row gets a tuner of its own, which sees nothing but that row's acceptance. Its
    output then repeats, whatever the load on the machine and whatever else is in the batch.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._own_tuners: dict[Request, Tuner] = {}

    def plan(self, rows: Sequence[Request]) -> dict[Request, Plan]:
        shared = self._context.tuner.plan(len(rows))
        plans = {}
        for row in rows:
            if row.options.num_draft != "auto":
                plan = Plan(row.options.num_draft)
            elif self._is_lossless(row):
                plan = shared
            else:
                if row not in self._own_tuners:
                    self._own_tuners[row] = self._context.new_tuner(row.options.delta)
                plan = self._own_tuners[row].plan(rows=1)
            # The target adds one token of its own.
            plans[row] = plan.within(row.max_tokens - len(row.tokens) - 1)
        return plans

    def observe(
        self, rows: Sequence[Request], proposal: Proposal, kept: Sequence[int], seconds: float
    ) -> None:
        """Learn from a step, whose verifying pass took `seconds`."""
        outcomes = dict(zip(rows, zip(proposal.drafts, kept, strict=True), strict=True))
        for row, tuner in self._own_tuners.items():
            tuner.observe_acceptance([outcomes[row]])
        shared = self._context.tuner
        shared.observe_acceptance([outcomes[row] for row in rows if self._is_lossless(row)])
        shared.pass_cost.observe(sum(len(draft.tokens) + 1 for draft in proposal.drafts), seconds)
        shared.observe_drafting(proposal.passes, proposal.seconds)

    def forget(self, row: Request) -> None:
        self._own_tuners.pop(row, None)

    def _is_lossless(self, row: Request) -> bool:
        return self._context.target.network.ops.exact and not row.options.draft_shapes_text
