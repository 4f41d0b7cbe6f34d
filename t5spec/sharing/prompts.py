"""Prompts and chats, whose readers give `Token`s and then an `Ending`."""

from collections.abc import Sequence
from functools import partial

from t5spec.core import Core
from t5spec.errors import RequestError, T5SpecError
from t5spec.sharing.completion import Completion
from t5spec.sharing.model_thread import Order, Reader
from t5spec.sharing.shared import SharedTranslator, Wish, each_named, first_that
from t5spec.text.languages.tasks import Task
from t5spec.text.pipeline import Client
from t5spec.text.prepare.preparing import Prepared, prepare_tokens


class Prompts:
    """Adding one takes time, so do that off any loop."""

    MAX_TOKENS = 4096  # that the model may write at a stretch

    def __init__(self, shared: SharedTranslator, wish: Wish) -> None:
        self._shared, self._core, self._wish = shared, shared.core, wish
        self._texts: list[tuple[Core, Prepared]] = []

    def add(self, prompts: Sequence[str | list[int]]) -> None:
        """One that has no task's prefix is translated into the wish's target, if there is any."""
        self._texts += each_named(prompts, self._prepared)

    def add_message(self, text: str) -> None:
        target, only = self._offered_target(), self._shared.only_task
        if target or only:
            self._texts.append(self._translation(text, only.target if only else target))
            return
        core, (task, text) = self._split(text)
        if task.raw and not self._wish.raw:
            like = self._shared.names[-1]
            raise RequestError(
                f"the model's name picks the language; use one like {like}", param="model"
            )
        self._texts.append((core, core.prepare(text, self._wish.applied(task))))

    def order(self, limit: int | None, stops: Sequence[str], n_likeliest: int) -> Order:
        options, decoder = dict(self._wish.options), self._core.decoder
        if options.get("temperature", decoder.options.temperature) == 0:
            options |= {"top_k": 0, "top_p": 1.0}  # the likeliest token passes any filter
        # A translation is made whole and then cut, so that it is checked like any other.
        if limit and any(text.task.raw for _, text in self._texts):
            options["max_tokens"] = min(limit, self.MAX_TOKENS)

        def start(text: Prepared, client: Client) -> Reader:
            client.n_likeliest = n_likeliest
            return Completion(client.add(text), text.alphabet.tokenizer, limit, stops)

        return Order([(core, partial(start, text)) for core, text in self._texts], options)

    def _split(self, prompt: str) -> tuple[Core, tuple[Task, str]]:
        def by(core: Core) -> tuple[Core, tuple[Task, str]]:
            return core, core.split_prompt(prompt, raw=self._wish.raw)

        return first_that(by, self._shared.cores)

    def _prepared(self, prompt: str | list[int]) -> tuple[Core, Prepared]:
        wish = self._wish
        if not isinstance(prompt, str):
            vocabulary = self._core.decoder.engine.vocabulary
            tokens = vocabulary.source(prompt)
            prompt = vocabulary.tokenizer.decode(tokens)
            if not prompt.strip() or vocabulary.tokenizer.encode(prompt) != [*tokens[:-1]]:
                return self._core, prepare_tokens(tokens, wish.applied(Task(raw=True)), vocabulary)
        core, (task, text) = self._split(prompt)
        if task.raw and (target := self._offered_target()):
            return self._translation(prompt, target)
        return core, core.prepare(text, wish.applied(task))

    def _offered_target(self) -> str | None:
        try:
            if target := self._wish.target:
                self._shared.sources_for(target)
        except T5SpecError:
            raise self._shared.unknown(f"{self._shared.name}:{target}") from None
        return target

    def _translation(self, text: str, target: str | None) -> tuple[Core, Prepared]:
        wish = self._wish._replace(target=target)
        core, task = self._shared.route_from(wish, self._shared.detected(target, [text]))
        if wish.raw:
            task = wish.applied(core.task(task.target, task.source, raw=True))
        return core, core.prepare(text, task)
