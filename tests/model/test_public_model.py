"""`encode`, `make_cache`, `decode` and `trim`."""

import mlx.core as mx
import numpy as np
import pytest
from conftest import REFERENCES, in_float32, load

from t5spec import T5SpecError, load_model


@in_float32
@pytest.mark.parametrize("name", ["t5-small", "google/flan-t5-small"])
def test_its_logits_are_those_of_transformers(name, backend):
    model, case = load(name, backend), REFERENCES[name]["cases"][0]
    states = model.encode(case["prompt"])
    assert states.shape == (len(case["source"]), 512)
    logits = model.decode([model.start_token, *case["tokens"][:-1]], model.make_cache(states))
    assert logits.shape == (len(case["tokens"]), 32128)
    np.testing.assert_allclose(
        np.array(logits)[::5, 3 :: case["stride"]], case["logits"], atol=2e-3
    )


@in_float32
def test_a_trimmed_cache_is_as_if_it_had_never_read_those_tokens(models):
    model, tokens = models["target"], [3 + 7 * at % 90 for at in range(150)]
    states = model.encode([5, 6, 7])
    whole = np.array(model.decode(tokens, model.make_cache(states)))
    cache = model.make_cache(states)
    model.decode([*tokens[:70], 9, 9, 9], cache)
    cache.trim(3)
    assert len(cache) == 70
    np.testing.assert_allclose(model.decode(mx.array(tokens[70:]), cache), whole[70:], atol=1e-3)
    cache.trim(150)
    np.testing.assert_allclose(model.decode([mx.array(tokens[0])], cache), whole[:1], atol=1e-3)


def test_its_mistakes_are_named(tiny_folders):
    model, other = load(tiny_folders["target"]), load(tiny_folders["good"])
    cache = model.make_cache(model.encode("Hi"))
    mistakes = {
        "count": lambda: cache.trim(1),
        "one token or more": lambda: model.decode([], cache),
        "token": lambda: model.decode([10**6], cache),
        "this model's": lambda: other.decode([0], cache),
        "as `encode` gives": lambda: model.make_cache(mx.zeros((1, 3, 48))),
    }
    for words, call in mistakes.items():
        with pytest.raises(T5SpecError, match=words):
            call()
    assert len(cache) == 0


@pytest.mark.parametrize(
    ("files", "name", "kind"),
    [
        ("model.bin config.json", "", "CTranslate2"),
        ("a.gguf", "", "GGUF"),
        ("a.gguf", "a.gguf", "GGUF"),
    ],
)
def test_another_engines_model_is_refused_by_name(tmp_path, files, name, kind):
    for each in files.split():
        (tmp_path / each).write_text("{}")
    with pytest.raises(T5SpecError, match=f"is a {kind} model"):
        load_model(tmp_path / name)
