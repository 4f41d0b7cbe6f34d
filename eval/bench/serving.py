"""The server beside the library, and under overload. It runs on loopback."""

import http.client
import json
import re
import subprocess
import sys
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from bench.setup import Setup, race, show
from t5spec import Translator
from t5spec.errors import import_extra
from t5spec.evaluation.timing import WARM_UP

Ask = Callable[[str], str | int]


@contextmanager
def _server(setup: Setup, *flags: str) -> Iterator[tuple[Ask, int]]:
    """Gives a function from a text to its translation or an error's status, and the process."""
    command = [
        sys.executable,
        "-m",
        "t5spec",
        "serve",
        "--port",
        "0",
        "--threads",
        str(setup.threads),
    ]
    with subprocess.Popen([*command, *flags], stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        port = int(next(filter(None, (re.search(r":(\d+)$", line) for line in process.stderr)))[1])
        threading.Thread(target=deque, args=(process.stderr, 0), daemon=True).start()

        def ask(text: str) -> str | int:
            connection = http.client.HTTPConnection("127.0.0.1", port)
            connection.request("POST", "/translate", json.dumps({"q": text, "target": "de"}))
            with connection.getresponse() as response:
                return json.load(response).get("translatedText", response.status)  # type: ignore[no-any-return]

        try:
            yield ask, process.pid
        finally:
            process.terminate()


def _together(ask: Ask, texts: Sequence[str], clients: int) -> list[str | int]:
    with ThreadPoolExecutor(clients) as threads:
        return list(threads.map(ask, texts))


def run(setup: Setup) -> None:
    _speed(setup)
    _overload(setup)


def _speed(setup: Setup) -> None:
    translator = Translator(setup.model, setup.draft, encoder_cache_bytes=0)
    translator.translate(WARM_UP, "de")
    models = ["--model-name", setup.model, "--draft-model-name", setup.draft]
    alone = [each.text for each in translator.translate(setup.batch_set, "de")]
    shares: dict[str, list[float]] = {"1 client": [], "16 clients": []}
    answers: list[str | int] = []
    for _ in range(setup.rounds):
        # A new server for each measurement, so that its encoder cache holds none of the texts.
        with _server(setup, *models) as (ask, _):
            ask(WARM_UP)
            single = {"library": lambda text: translator.translate(text, "de"), "server": ask}
            seconds = race(single, setup.latency_set, 1)
            shares["1 client"].append(seconds["library"] / seconds["server"])
        with _server(setup, *models) as (ask, _):
            ask(WARM_UP)
            many: dict[str, Callable[[list[str]], object]] = {
                "library": lambda texts: translator.translate(texts, "de"),
                "server": lambda texts: answers.extend(_together(ask, texts, 16)),
            }
            seconds = race(many, [setup.batch_set], 1)
            shares["16 clients"].append(seconds["library"] / seconds["server"])
    rows = [
        [name, " ".join(f"{share:.0%}" for share in sorted(own))] for name, own in shares.items()
    ]
    show(["", "share of the library's speed, by round"], rows)
    equal = sum(ours == theirs for ours, theirs in zip(answers, alone * setup.rounds, strict=True))
    print(f"{equal} of {len(answers)} answers equal the library's.\n")


def _overload(setup: Setup) -> None:
    psutil = import_extra("psutil", "peers", "measuring memory")
    rows = []
    with _server(setup, "--model-name", setup.draft) as (ask, pid):
        for wave in range(10):
            answers = _together(ask, (setup.lines * 2000)[200 * wave :][:200], 200)
            counts = Counter("answered" if isinstance(each, str) else each for each in answers)
            memory = psutil.Process(pid).memory_info().rss / 1e6
            rows.append([wave + 1, counts["answered"], counts[429], f"{memory:.0f}"])
    show(["wave of 200", "answered", "429", "MB"], rows)
