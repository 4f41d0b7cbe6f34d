"""The tokenizer of a Hugging Face checkpoint, in whichever form it comes, as a `tokenizer.json`."""

from pathlib import Path
from typing import Any

import tokenizers
from tokenizers import models, normalizers, pre_tokenizers

from t5spec.checkpoint.hf.config import read_json
from t5spec.checkpoint.tokenizer import Tokenizer
from t5spec.errors import T5SpecError, first_line

TOKENIZER_FILES = ("tokenizer.json", "spiece.model")
SETTINGS_FILES = ("tokenizer_config.json", "added_tokens.json")

_CONTROL_PIECES = (2, 3)  # SentencePiece's types UNKNOWN and CONTROL
_USER_PIECE = 4


def read_tokenizer(folder: Path) -> Tokenizer:
    if (folder / "tokenizer.json").is_file():
        return Tokenizer((folder / "tokenizer.json").read_text("utf-8-sig", "replace"))
    settings, added = (
        read_json(folder / name) if (folder / name).is_file() else {} for name in SETTINGS_FILES
    )
    classes = (
        each.get("tokenizer_class") for each in (settings, read_json(folder / "config.json"))
    )
    if (folder / "spiece.model").is_file():
        built = _from_sentencepiece(folder / "spiece.model", settings.get("extra_ids", 100))
    elif "ByT5Tokenizer" in classes:
        built = _from_bytes()
    else:
        raise T5SpecError(
            f"{folder} has no {' or '.join(TOKENIZER_FILES)}; save the model's tokenizer there"
        )
    _add_tokens(built, settings, added)
    return Tokenizer(built.to_str())


def _from_sentencepiece(path: Path, extra_ids: int) -> tokenizers.Tokenizer:
    from google.protobuf.message import DecodeError
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    try:
        proto = ModelProto.FromString(path.read_bytes())
        if not proto.pieces:
            raise DecodeError("it has no pieces")
    except (OSError, DecodeError) as error:
        raise T5SpecError(f"{path} is damaged ({first_line(error)}); fetch it again") from error
    if proto.trainer_spec.model_type != proto.trainer_spec.UNIGRAM:
        raise T5SpecError(f"{path} is no unigram model; save the tokenizer as tokenizer.json")

    sentinels = [f"<extra_id_{index}>" for index in reversed(range(extra_ids))]
    pieces = [(piece.piece, piece.score) for piece in proto.pieces] + [(s, 0.0) for s in sentinels]
    trainer, normalizer = proto.trainer_spec, proto.normalizer_spec
    built = tokenizers.Tokenizer(models.Unigram(pieces, trainer.unk_id, trainer.byte_fallback))
    if normalizer.precompiled_charsmap:
        built.normalizer = normalizers.Precompiled(normalizer.precompiled_charsmap)
    built.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    )
    built.add_special_tokens([p.piece for p in proto.pieces if p.type in _CONTROL_PIECES])
    built.add_special_tokens(sentinels)
    built.add_tokens([p.piece for p in proto.pieces if p.type == _USER_PIECE])
    return built


def _from_bytes() -> tokenizers.Tokenizer:
    """ByT5: three control tokens, then the 256 bytes."""
    controls = ["<pad>", "</s>", "<unk>"]
    pieces = controls + [f"<0x{byte:02X}>" for byte in range(256)]
    vocabulary = {piece: token for token, piece in enumerate(pieces)}
    built = tokenizers.Tokenizer(models.BPE(vocabulary, [], unk_token="<unk>", byte_fallback=True))
    built.add_special_tokens(controls + [f"<extra_id_{index}>" for index in range(125)])
    return built


def _add_tokens(
    built: tokenizers.Tokenizer, settings: dict[str, Any], added: dict[str, Any]
) -> None:
    """Append the tokens that fine-tuning added."""
    entries = {int(token): {"content": text} for text, token in added.items()}
    entries |= {int(t): entry for t, entry in settings.get("added_tokens_decoder", {}).items()}
    for token, entry in sorted(entries.items()):
        if token >= built.get_vocab_size():
            add = built.add_special_tokens if entry.get("special") else built.add_tokens
            add([entry["content"]])
