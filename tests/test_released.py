"""What a release offered and stored keeps working. Add to `released/`, and never change it."""

import inspect
import json
import re
import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import tiny
from conftest import ROOT, SMALL, load

import t5spec
from t5spec.checkpoint.hf_config import rename
from t5spec.checkpoint.locate import locate
from t5spec.cli import main
from t5spec.evaluation.environment import hardware

RELEASED = ROOT / "tests" / "released"
INTERFACE = json.loads((RELEASED / "interface.json").read_text())


@pytest.mark.parametrize("name", INTERFACE["library"])
def test_parameters_keep_their_names_and_places(name):
    export, _, method = name.partition(".")
    owner = getattr(t5spec, export)
    now = list(inspect.signature(getattr(owner, method) if method else owner).parameters)
    positional, _, keywords = (part.split() for part in INTERFACE["library"][name].partition("*"))
    assert now[: len(positional)] == positional
    assert set(keywords) <= set(now)


@pytest.mark.parametrize("command", INTERFACE["flags"])
def test_flags_stay(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    offered = re.findall(r"(?:^  |, )(--?[a-z-]+)", capsys.readouterr().out, re.M)
    assert set(INTERFACE["flags"][command].split()) <= set(offered)


@pytest.mark.parametrize("quantize", [None, "int8"])
def test_a_model_of_format_1_opens(tmp_path, quantize):
    """The weights are whole multiples of the one scale, so int8 holds them exactly."""
    folder, scale = tiny.write(tmp_path / "model"), 2.0**-6
    metadata = json.loads((RELEASED / "model-1.json").read_text()) | {"quantize": quantize}
    arrays = {
        "t5spec.json": np.frombuffer(json.dumps(metadata).encode(), np.uint8),
        "tokenizer.json": np.fromfile(folder / "tokenizer.json", np.uint8),
    }
    config, expected = locate(folder).config, {}
    for theirs, tensor in tiny.tensors("t5").items():
        if name := rename(theirs, config):
            levels = np.clip(np.rint(tensor / scale), -63, 63)
            expected[theirs] = levels * scale
            arrays[name] = expected[theirs].astype(ml_dtypes.bfloat16).view("V2")
            if quantize and re.search(r"_proj|dense", name):
                shape = (1, tensor.shape[1]) if ".wo." in name else (len(tensor), 1)
                arrays[name] = levels.astype(np.int8)
                arrays[f"{name}.scales"] = np.full(shape, scale, ml_dtypes.bfloat16).view("V2")
    np.savez(tmp_path / "old.npz", **arrays)
    tiny.save_file(expected, folder / "model.safetensors")

    old, new = (
        next(t5spec.SpeculativeDecoder(load(path)).stream("The ferry"))
        for path in (tmp_path / "old.npz", folder)
    )
    assert old.token == new.token
    assert old.logprob == pytest.approx(new.logprob, abs=0.2 if quantize else 0)


def test_a_job_of_format_1_goes_on(translate):
    shutil.copytree(RELEASED / "job-1", "out.txt.unfinished")
    Path("in.txt").write_text("Good night.\nThank you.\n")
    assert "Resuming" in translate("--input", "in.txt", "--output", "out.txt").err
    assert Path("out.txt").read_text() == "From the journal.\nVielen Dank.\n"


def test_a_report_of_format_1_goes_on(cli):
    shutil.copytree(RELEASED / "report-1", "out")
    old = json.loads(Path("out/report.json").read_text())
    old["hardware"] = hardware(load("t5-small").network.ops)
    Path("out/report.json").write_text(json.dumps(old))
    assert cli("eval", *SMALL, "--limit", 2, "--delta", 0, 1, "--output", "out").code == 0
    new = json.loads(Path("out/report.json").read_text())
    assert (new["runs"][:-1], new["complete"]) == (old["runs"], True)
