"""How long a short translation takes on a server that has been given heavy or awkward work."""

import time
from itertools import count
from statistics import median
from typing import Any

from bench.serving import serving
from bench.setup import PREFIX, Setup, show
from t5spec.evaluation.timing import WARM_UP

_SECONDS = 8
_PAUSE = 0.2

Call = tuple[str, dict[str, Any]]


def _loads(lines: list[str]) -> dict[str, list[Call]]:
    text = " ".join(lines)

    def summaries(number: int, length: int) -> list[str]:
        return [f"summarize: {text[i * length : (i + 1) * length]}" for i in range(number)]

    def completion(prompt: object, **fields: object) -> Call:
        return "/v1/completions", {"prompt": prompt, **fields}

    def translation(q: str, **fields: object) -> list[Call]:
        return [("/translate", {"q": q[:100_000], "target": "de", **fields})]

    hot = {"temperature": 5, "top_p": 0.99, "max_tokens": 4096, "stream": True}
    return {
        "nothing": [],
        "a document of 100,000 characters": translation(text),
        "the same, drafting 64 tokens": translation(text, num_draft=64),
        "8 summaries of 4,500 characters": [*map(completion, summaries(8, 4500))],
        "the same in one request": [completion(summaries(8, 4500))],
        "2 summaries of nearly 4,096 tokens": [*map(completion, summaries(2, 16_500))],
        "2,000 prompts, sampled to 4,096 tokens": [
            completion([f"{PREFIX}{n}th" for n in range(2000)], **hot)
        ],
        "a name of 100,000 letters": translation("Hi " + "Wałęsa" * 20_000),
        "25,000 numbers": translation(
            " ".join(f"{n % 997}{'' if n % 9 else ' to'}" for n in range(25_000))
        ),
        "nested plurals": translation(
            "".join(("{a,select,b{Go " * 300 + f"{n} times" + "}}" * 300) + "\n" for n in range(19))
        ),
        "50,000 flags": translation("Hi " + "🇩🇪" * 50_000),
        "25,000 tags": translation("".join(f"<b>{chr(97 + n % 23)}o" for n in range(25_000))),
    }


def run(setup: Setup) -> None:
    rows, numbers = [], count(1900)
    models = ["--model-name", setup.model, "--draft-model-name", setup.draft]
    with serving(setup, *models) as server:
        server.ask(WARM_UP)
        for name, calls in _loads(setup.lines).items():
            connections = [server.send(*call) for call in calls]
            waits, end = [], time.perf_counter() + _SECONDS
            while (started := time.perf_counter()) < end:
                answer = server.ask(
                    f"The ferry was cancelled in {next(numbers)} because of a storm."
                )
                assert isinstance(answer, str), answer
                waits.append(time.perf_counter() - started)
                time.sleep(_PAUSE)
            for connection in connections:
                connection.close()
            rows.append([name, f"{median(waits):.2f}", f"{max(waits):.2f}"])
    show(["a short translation beside", "median, s", "longest, s"], rows)
