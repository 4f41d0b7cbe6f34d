"""Two translations on the same cores, an idle process, and a long run's memory."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from statistics import median
from typing import Any

from bench.setup import PREFIX, WARM_UP_PROMPT, Setup, prompts, show
from t5spec import Translator, set_threads
from t5spec.errors import import_extra


def _seconds(setup: Setup, barrier: Any) -> float:
    set_threads(setup.threads)
    decoder = Translator(setup.model, setup.draft).decoder
    decoder.speculative_decode(WARM_UP_PROMPT)
    barrier.wait()
    started = time.perf_counter()
    for prompt in prompts(setup.latency_set):
        decoder.speculative_decode(prompt)
    return time.perf_counter() - started


def _slowest(setup: Setup, count: int) -> float:
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(count, context) as processes:
        return max(processes.map(_seconds, [setup] * count, [manager.Barrier(count)] * count))


def run(setup: Setup) -> None:
    share = median(_slowest(setup, 1) / _slowest(setup, 2) for _ in range(setup.rounds))
    print(f"Of two at once, the slower keeps {share:.0%} of its speed.\n")

    process = import_extra("psutil", "peers", "measuring memory").Process()
    decoder = Translator(setup.model, setup.draft).decoder
    lines = (setup.lines[index % len(setup.lines)] for index in range(2000))
    memory = [
        process.memory_info().rss for _ in decoder.decode_iter(PREFIX + line for line in lines)
    ]
    counts = (250, 500, 1000, 1500, 2000)
    show(
        ["sentences", *map(str, counts)], [["MB", *(f"{memory[n - 1] / 1e6:.0f}" for n in counts)]]
    )

    started = time.process_time()
    time.sleep(5)
    print(f"Idle for 5 s, it used {time.process_time() - started:.3f} s of CPU.")
