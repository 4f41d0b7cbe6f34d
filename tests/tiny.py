"""Tiny seeded models, with the real families' tensor names, tokens and config keys."""

import io
import json
import string
import zlib
from pathlib import Path

import numpy as np
import sentencepiece
import tokenizers
from safetensors.numpy import save_file

import t5spec

SAMPLE = Path(t5spec.__file__).parent / "evaluation" / "sample.tsv"
SHAPE = {"d_model": 48, "d_kv": 10, "d_ff": 72, "num_heads": 4, "num_layers": 2, "vocab_size": 128}
TOKENS = {"decoder_start_token_id": 0, "pad_token_id": 0, "eos_token_id": 1}
V1_1 = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}


def _config(architecture, **keys):
    named = {"architectures": [f"{architecture}ForConditionalGeneration"]}
    return named | {"model_type": architecture.lower()} | SHAPE | TOKENS | keys


CONFIGS = {
    "t5": _config("T5"),
    "t5-3b": _config("T5", d_kv=128, num_heads=2),
    "t5-11b": _config("T5", d_kv=128, num_heads=8, d_model=32, d_ff=256),
    "t5-v1_1": _config("T5", **V1_1),
    "mt5": _config("MT5", **V1_1, vocab_size=320, tokenizer_class="T5Tokenizer"),
    "umt5": _config("UMT5", **V1_1, vocab_size=320, scalable_attention=True),
    "byt5": _config(
        "T5",
        **V1_1,
        vocab_size=384,
        num_layers=3,
        num_decoder_layers=1,
        tokenizer_class="ByT5Tokenizer",
    ),
    "madlad": _config("T5", **V1_1, d_kv=128, pad_token_id=1, eos_token_id=2),
}


def tensors(family, seed=0, **changes):
    config = CONFIGS[family] | changes
    width, inner = config["d_model"], config["num_heads"] * config["d_kv"]
    table = (config["vocab_size"], width)
    shapes = {"decoder.embed_tokens.weight" if family == "madlad" else "shared.weight": table}
    if config.get("tie_word_embeddings") is False:
        shapes["lm_head.weight"] = table
    for stack, attentions in (
        ("encoder", ["SelfAttention"]),
        ("decoder", ["SelfAttention", "EncDecAttention"]),
    ):
        shapes[f"{stack}.final_layer_norm.weight"] = (width,)
        for block in range(config.get(f"num_{stack}_layers", config["num_layers"])):
            layer = f"{stack}.block.{block}.layer"
            for index, attention in enumerate(attentions):
                for part in "qkv":
                    shapes[f"{layer}.{index}.{attention}.{part}.weight"] = (inner, width)
                shapes[f"{layer}.{index}.{attention}.o.weight"] = (width, inner)
                if (block == 0 or family == "umt5") and (index == 0 or family == "t5"):
                    bias = f"{layer}.{index}.{attention}.relative_attention_bias.weight"
                    shapes[bias] = (32, config["num_heads"])
            dense = f"{layer}.{len(attentions)}.DenseReluDense"
            for part in ["wi_0", "wi_1"] if "feed_forward_proj" in config else ["wi"]:
                shapes[f"{dense}.{part}.weight"] = (config["d_ff"], width)
            shapes[f"{dense}.wo.weight"] = (width, config["d_ff"])
            for index in range(len(attentions) + 1):
                shapes[f"{layer}.{index}.layer_norm.weight"] = (width,)
    return {name: _weights(name, shape, config, seed) for name, shape in shapes.items()}


def _weights(name, shape, config, seed):
    # RandomState's stream is frozen, so the recorded references hold for every NumPy.
    values = np.random.RandomState([seed, zlib.crc32(name.encode())]).standard_normal(shape)
    if len(shape) == 1:
        return (1 + 0.2 * values).astype(np.float32)
    if name.endswith(".q.weight"):
        values *= 2 / config["d_kv"] ** 0.5
    if name.endswith(("o.weight", "lm_head.weight")):
        values *= 3  # or a tied model would write its last token for ever
    is_table = "shared" in name or "embed" in name or "bias" in name
    return (values if is_table else values / shape[1] ** 0.5).astype(np.float32)


def write(folder, family="t5", seed=0, **changes):
    folder.mkdir(parents=True, exist_ok=True)
    config = CONFIGS[family] | changes
    (folder / "config.json").write_text(json.dumps(config))
    save_file(tensors(family, seed, **changes), folder / "model.safetensors", {"format": "pt"})
    if family in ("mt5", "umt5"):
        (folder / "spiece.model").write_bytes(sentencepiece_model(byte_fallback=family == "umt5"))
        (folder / "tokenizer_config.json").write_text('{"extra_ids": 0}')
    elif family != "byt5":
        _letter_tokenizer(family, config["vocab_size"]).save(str(folder / "tokenizer.json"))
    return folder


def sentencepiece_model(byte_fallback=False):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(SAMPLE.read_text("utf-8").replace("\t", "\n").splitlines()),
        model_writer=model,
        vocab_size=320,
        byte_fallback=byte_fallback,
        character_coverage=0.98,
        **{"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1, "minloglevel": 3},
    )
    return model.getvalue()


def _letter_tokenizer(family, size):
    controls = ["<unk>", "<s>", "</s>"] if family == "madlad" else ["<pad>", "</s>", "<unk>"]
    tags = ["<2de>", "<2en>", "<2ja>", "<2zh>", "<2zh_Hant>", "<2translate>"] * (family == "madlad")
    letters = "▁" + string.ascii_letters + string.digits + string.punctuation
    pieces = [(piece, -1.0) for piece in [*controls, *tags, *letters][:size]]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.Unigram(pieces, controls.index("<unk>")))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    tokenizer.add_special_tokens(controls)
    return tokenizer
