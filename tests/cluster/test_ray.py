"""A local Ray with two workers. It stays on loopback, and contacts no other host."""

import json
import re
import time
from pathlib import Path

import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import SENTENCES, SMALL, finish, load, start

from t5spec import RayTranslator
from t5spec.cluster.folder import RayWorkers
from t5spec.cluster.pool import share_cores
from t5spec.machine import usable_cpus
from t5spec.text.languages.tasks import Task

TEXTS = [f"{i}: {SENTENCES[i % 16]}" for i in range(240)]
TEXTS[120] = "El ferry fue cancelado por la tormenta."


def workers_of(process):
    def is_worker(child):
        try:
            return "MapWorker" in " ".join(child.cmdline())
        except psutil.Error:
            return False

    return list(filter(is_worker, psutil.Process(process.pid).children(recursive=True)))


@pytest.mark.slow
def test_every_row_comes_out_once_though_a_worker_is_killed(translate):
    Path("in/more").mkdir(parents=True)
    pq.write_table(pa.table({"id": range(121), "text": [*TEXTS[:120], None]}), "in/a.parquet")
    lines = (json.dumps({"text": text, "day": "2020-01-02"}) + "\n" for text in TEXTS[120:])
    Path("in/more/b.jsonl").write_text("".join(lines))

    Path("terms.csv").write_text("ferry,Fährschiff\n")
    column = ["--column", "text", "--glossary", "terms.csv"]
    folder = ["--input", "in", "--output", "out", "--review", "review.csv", *column]
    threads = max(usable_cpus() // 2, 1)
    with start("translate", *SMALL, "--to", "de", *folder, "--ray", "--threads", threads) as run:
        while (
            sum(path.read_bytes().count(b"\n") for path in Path().glob("*.unfinished/*.jsonl")) < 2
        ):
            assert run.poll() is None, run.stderr.read()
            time.sleep(0.02)
        workers = workers_of(run)
        assert len(workers) == usable_cpus() // threads
        ends = [
            end
            for worker in workers
            for c in worker.net_connections()
            for end in (c.laddr, c.raddr)
        ]
        workers[0].kill()
        outcome = finish(run)
    assert outcome.code == 0, outcome.err
    assert any(ends), "no connection was found, so none was checked"
    assert {end.ip.removeprefix("::ffff:") for end in ends if end} <= {"127.0.0.1", "::1"}

    for name in ("a.parquet", "more/b.jsonl"):
        alone = Path(name).name
        translate("--input", f"in/{name}", *column, "--output", alone)
        assert Path("out", name).read_bytes() == Path(alone).read_bytes()
    assert "Fährschiff" in Path("out/more/b.jsonl").read_text()
    assert re.search(
        r'b.jsonl, line 1",El ferry.*,0\.\d\d,.*Spanish', Path("review.csv").read_text()
    )


@pytest.mark.parametrize("kind", [pa.table, pd.DataFrame, dict])
def test_the_callable_takes_each_batch_format(kind):
    worker = RayTranslator(load("t5-small"), column="text", target="German")
    batch = worker(kind({"id": [1, 2], "text": ["Thank you.", None]}))
    assert pa.table(batch).to_pydict() == {
        "id": [1, 2],
        "text": ["Thank you.", None],
        "translation_de": ["Vielen Dank.", None],
    }


def test_a_job_depends_on_the_drafts_weights_where_they_shape_the_text(tiny_folders):
    def identity(draft, **options):
        models = {"model": tiny_folders["target"], "draft_model": tiny_folders[draft]}
        return RayWorkers("local", models | {"prefix": None, **options}, None).identity(Task())

    assert (
        identity("good") == identity("useless", batch_size=2) != identity("good", quantize="int8")
    )
    assert identity("good", delta=0.5) != identity("useless", delta=0.5)


def test_cores_are_shared_out():
    nodes = [{"Alive": True, "Resources": {"CPU": count}} for count in (0, 8, 30)]
    assert share_cores(nodes, None) == (4, 9)
    assert share_cores(nodes, 16) == (16, 1)


def test_a_bad_folder_is_one_line_and_starts_no_ray(translate):
    Path("in").mkdir()
    arguments = ["--ray", "--input", "in", "--output", "out", "--column", "text"]
    assert translate(*arguments).refuses("no .parquet")
    Path("in/a.jsonl").write_text('{"words": "Hi"}\n')
    assert translate(*arguments).refuses("'text'", "'words'")
