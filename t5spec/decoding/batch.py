"""The decoding loop. Plain decoding is this with empty drafts; one prompt is a batch of one."""

import time
from collections import deque
from typing import Any

from t5spec.checkpoint.load import Model
from t5spec.decoding.acceptance import accept
from t5spec.decoding.beam import UNUSED_DRAFT, beam_search
from t5spec.decoding.context import Context
from t5spec.decoding.options import Options
from t5spec.decoding.planner import Planner
from t5spec.decoding.prompts import encode_prompt
from t5spec.decoding.proposals import FromDrafter, FromModel, Proposal
from t5spec.decoding.request import Draft, OnToken, Request
from t5spec.decoding.results import Chunk


class Batch:
    """Requests join and leave between steps. Use a batch from one thread at a time."""

    def __init__(self, context: Context, options: Options) -> None:
        self._context = context
        self._options = options
        self._waiting: deque[Request] = deque()
        self._running: list[Request] = []
        self._unreported: deque[tuple[OnToken, Chunk]] = deque()
        self._added = 0
        self._planner = Planner(context)
        self._target = context.target_runner()
        self._runners = [self._target]
        self._drafting: FromModel | FromDrafter | None = None
        if isinstance(context.draft, Model):
            self._runners.append(context.draft_runner(context.draft))
            self._drafting = FromModel(self._runners[1], self._target.network.config)
        elif context.draft is not None:
            self._drafting = FromDrafter(context.draft, self._target.network.config)

    def __len__(self) -> int:
        """The number of requests that haven't ended."""
        return len(self._waiting) + len(self._running)

    @property
    def room(self) -> int:
        """How many more requests could run at once."""
        return max(self._context.limits.batch_size - len(self), 0)

    def add(self, prompt: str, *, on_token: OnToken | None = None, **options: Any) -> Request:
        """Queue a prompt. Its options may differ from those of the others."""
        context, eos_token = self._context, self._target.network.config.eos_token
        chosen = self.checked(**options)
        source = self.encode(prompt)
        request = Request(source, chosen, context.tokenizer, eos_token, self._added, on_token)
        request.stats.target.load = context.target.load_seconds
        if isinstance(context.draft, Model):
            request.stats.draft.load = context.draft.load_seconds
        self._added += 1
        self._waiting.append(request)
        return request

    def encode(self, prompt: str) -> tuple[int, ...]:
        """The tokens that a request would get, if the prompt is valid."""
        return encode_prompt(prompt, self._context.tokenizer, self._target.network.config.eos_token)

    def checked(self, **options: Any) -> Options:
        """The options that a request would get, if they are valid."""
        chosen = self._options.but(**options)
        self._context.limits.check(chosen)
        return chosen

    def start_longest_first(self) -> None:
        """Reorder the waiting requests, so that no long one runs on alone at the end."""
        self._waiting = deque(sorted(self._waiting, key=lambda row: -len(row.source)))

    def step(self) -> list[Request]:
        """Advance every running request by at least one token. Returns those that ended."""
        with self._context.lock:
            started = time.perf_counter()
            ended = self._drop_cancelled()
            if self._waiting and self._waiting[0].options.num_beams > 1:
                rows, advance = [self._waiting.popleft()], self._search
            else:
                rows, advance = self._admit(), self._speculate
            known = [len(row.chunks) for row in rows]
            if rows:
                advance(rows)
            ended += self._retire([row for row in rows if row.result])
            for row, count in zip(rows, known, strict=True):
                row.stats.seconds += (time.perf_counter() - started) / len(rows)
                if row.on_token:
                    self._unreported += [(row.on_token, chunk) for chunk in row.chunks[count:]]
        # Last of all, so that a callback that raises leaves the batch in order.
        while self._unreported:
            on_token, chunk = self._unreported.popleft()
            on_token(chunk)
        return ended

    def _speculate(self, rows: list[Request]) -> None:
        target = self._target
        target.start(rows)

        # Draft.
        proposal = Proposal([Draft() for _ in rows])
        if self._drafting:
            proposal = self._drafting.propose(self._planner.plan(rows))
        drafts = proposal.drafts

        # Verify all the drafts in one pass, and accept what the target agrees with.
        started = time.perf_counter()
        with target.working(rows):
            blocks = [target.unread(row) + d.tokens for row, d in zip(rows, drafts, strict=True)]
            choices = accept(target.ops, target.read(rows, blocks), rows, drafts)
        if self._drafting:
            kept = [len(own) - 1 for own in choices]
            self._planner.observe(rows, proposal, kept, time.perf_counter() - started)

        # Roll each row's caches back to what it kept.
        for row, draft, own in zip(rows, drafts, choices, strict=True):
            row.stats.n_steps += 1
            row.stats.n_draft += len(draft.tokens)
            row.extend(own)
            for runner in self._runners:
                runner.roll_back(row)

    def _search(self, rows: list[Request]) -> None:
        (row,) = rows
        if self._drafting and row.options.num_draft != 0:
            row.warnings.append(UNUSED_DRAFT)
        row.extend(beam_search(self._context.target_runner(), row))

    def _admit(self) -> list[Request]:
        """Start waiting requests while they fit. One always fits, however large."""
        limits = self._context.limits

        def size(row: Request) -> int:
            return len(row.source) + min(row.max_tokens, limits.max_kv_size or row.max_tokens)

        spare = limits.token_budget - sum(map(size, self._running))
        while self._waiting and len(self._running) < limits.batch_size:
            row = self._waiting[0]
            spare -= size(row)
            if row.options.num_beams > 1 or (spare < 0 and self._running):
                break
            self._running.append(self._waiting.popleft())
        return list(self._running)

    def _drop_cancelled(self) -> list[Request]:
        cancelled = [row for row in (*self._running, *self._waiting) if row.cancelled]
        for row in cancelled:
            row.finish("cancelled")
        if cancelled:
            self._waiting = deque(row for row in self._waiting if not row.result)
        return self._retire(cancelled)

    def _retire(self, rows: list[Request]) -> list[Request]:
        for row in rows:
            self._planner.forget(row)
            for runner in self._runners:
                runner.release(row)
        self._running = [row for row in self._running if not row.result]
        return rows
