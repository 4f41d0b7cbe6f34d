"""What a prompt must be, and its tokens."""

from t5spec.checkpoint.tokenizer import Tokenizer
from t5spec.errors import T5SpecError

MAX_PROMPT_TOKENS = 4096
# Far more than that many tokens can hold, and quicker to count.
MAX_PROMPT_CHARACTERS = 100_000


def encode_prompt(prompt: str, tokenizer: Tokenizer, eos_token: int) -> tuple[int, ...]:
    check_prompt(prompt)
    if len(prompt) <= MAX_PROMPT_CHARACTERS:
        source = (*tokenizer.encode(prompt), eos_token)
        if len(source) <= MAX_PROMPT_TOKENS:
            return source
    raise T5SpecError(f"the prompt is longer than {MAX_PROMPT_TOKENS:,} tokens; split it")


def check_prompt(prompt: str) -> None:
    check_text(prompt, "the prompt")
    if not prompt.strip():
        raise T5SpecError("the prompt is empty; give the model something to read")


def check_text(text: object, what: str) -> None:
    if not isinstance(text, str):
        raise T5SpecError(f"{what} must be a string, not {type(text).__name__}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise T5SpecError(
            f"{what} isn't valid Unicode at character {error.start + 1}; pass it as UTF-8"
        ) from None
