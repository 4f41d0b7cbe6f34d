"""T5 and its descendants. A model holds weights only; a batch owns the keys and values."""

from collections.abc import Generator, Iterator, Sequence
from functools import partial
from itertools import accumulate, chain, pairwise

import mlx.core as mx

from t5spec.model.backend import Array, Cache, Layout, Pass
from t5spec.model.config import DECODER_EMBEDDING
from t5spec.model.slots import History, Seat
from t5spec.model.weights import Weights

_PASS_SHARES = {None: 1.0, "int8": 0.5, "int4": 0.3}


class SelfAttention:
    def __init__(self, weights: Weights, name: str, norm: str) -> None:
        self.norm = weights.norm(norm)
        self.qkv = weights.matrix(name, "query_proj", "key_proj", "value_proj")
        self.out = weights.matrix(name, "out_proj")


class CrossAttention:
    def __init__(self, weights: Weights, name: str, norm: str) -> None:
        self.norm = weights.norm(norm)
        self.query = weights.matrix(name, "query_proj")
        self.key_value = weights.matrix(name, "key_proj", "value_proj")
        self.out = weights.matrix(name, "out_proj")


class FeedForward:
    def __init__(self, weights: Weights, name: str, norm: str) -> None:
        self.ops, self.activation = weights.ops, weights.config.activation
        rectified = self.activation == "relu"
        self.norm = weights.norm(norm)
        if weights.config.gated:
            self.up = weights.matrix(name, "wi_0", "wi_1", kind="gated")
        else:
            self.up = weights.matrix(name, "wi", kind="screened" if rectified else "dense")
        self.down = weights.matrix(name, "wo", kind="sparse" if rectified else "dense")

    def __call__(self, x: mx.array) -> mx.array:
        hidden = self.ops.linear(x, self.up, norm=self.norm, activation=self.activation)
        return self.ops.linear(hidden, self.down, residual=x)


class EncoderLayer:
    """In two halves, so that a long source can go through the second a few rows at a time."""

    def __init__(self, weights: Weights, name: str) -> None:
        self.ops = weights.ops
        self.attention = SelfAttention(weights, f"{name}.attention", f"{name}.ln1")
        self.feed_forward = FeedForward(weights, f"{name}.dense", f"{name}.ln2")

    def project(self, x: mx.array) -> mx.array:
        return self.ops.linear(x, self.attention.qkv, norm=self.attention.norm)

    def finish(self, x: mx.array, mixed: mx.array) -> mx.array:
        return self.feed_forward(self.ops.linear(mixed, self.attention.out, residual=x))


class DecoderLayer:
    def __init__(self, weights: Weights, name: str) -> None:
        self.ops = weights.ops
        self.attention = SelfAttention(weights, f"{name}.self_attention", f"{name}.ln1")
        self.cross_attention = CrossAttention(weights, f"{name}.cross_attention", f"{name}.ln2")
        self.feed_forward = FeedForward(weights, f"{name}.dense", f"{name}.ln3")

    def __call__(self, x: mx.array, cached: Pass, index: int, bias: mx.array) -> mx.array:
        linear, own, cross = self.ops.linear, self.attention, self.cross_attention
        mixed = cached.attend_to_output(index, linear(x, own.qkv, norm=own.norm), bias)
        x = linear(mixed, own.out, residual=x)
        mixed = cached.attend_to_source(index, linear(x, cross.query, norm=cross.norm))
        return self.feed_forward(linear(mixed, cross.out, residual=x))


def _run_decoder(
    layers: Sequence[DecoderLayer], biases: Sequence[mx.array], x: mx.array, cached: Pass
) -> mx.array:
    for index, (layer, bias) in enumerate(zip(layers, biases, strict=True)):
        x = layer(x, cached, index, bias)
    return x


class T5:
    """Call it within `on_device(model.ops.device)`."""

    def __init__(self, weights: Weights) -> None:
        self.config = config = weights.config
        self.ops, self.quantization = weights.ops, weights.quantization
        self.is_draft = weights.is_draft
        self.embedding = self.decoder_embedding = weights.embedding()
        if config.own_decoder_embedding:
            self.decoder_embedding = weights.embedding(DECODER_EMBEDDING)
        self.encoder = weights.layers(EncoderLayer, "encoder", config.num_encoder_layers)
        self.encoder_biases = weights.biases("encoder", config.num_encoder_layers)
        self.encoder_norm = weights.norm("encoder.ln")
        self.decoder = weights.layers(DecoderLayer, "decoder", config.num_decoder_layers)
        biases = weights.biases("decoder", config.num_decoder_layers)
        self._run_decoder = self.ops.compile(partial(_run_decoder, self.decoder, biases))
        self.decoder_norm, self.head = weights.head()

    @property
    def pass_size(self) -> float:
        """What a decoding pass costs, relative to another model's: weights, or on a GPU, ops."""
        config = self.config
        if not self.ops.cheap_sync:
            return config.num_decoder_layers
        layer = 6 * config.num_heads * config.d_kv + (2 + config.gated) * config.d_ff
        weights = config.d_model * (config.num_decoder_layers * layer + config.vocab_size)
        return weights * _PASS_SHARES[self.quantization]

    def new_cache(self) -> Cache:
        # Beside rounded weights, exact keys and values would only cost time and memory.
        return self.ops.cache(self.config, narrow=self.quantization is not None)

    def encode(self, sources: Sequence[Sequence[int]]) -> list[mx.array]:
        """Each source's hidden states. The final norm is fused into `store_sources`."""
        ops, counts = self.ops, [len(source) for source in sources]
        rows = [list(range(*span)) for span in pairwise(accumulate(counts, initial=0))]
        attend = ops.encoder_attention(Layout(counts, rows), self.config.num_heads)
        x = ops.take(self.embedding, list(chain(*sources)))
        for layer, bias in zip(self.encoder, self.encoder_biases, strict=True):
            x = layer.finish(x, attend(layer.project(x), bias))
        x = ops.fuse(x)
        return [ops.fuse(ops.take(x, own)) for own in rows]

    def encode_in_slices(self, source: Sequence[int], size: int) -> Generator[None, None, mx.array]:
        """The same states for one source, with a pause after each `size` rows of a layer."""
        ops, rows = self.ops, list(range(len(source)))
        x = ops.take(self.embedding, list(source))
        for layer, bias in zip(self.encoder, self.encoder_biases, strict=True):
            projected, slices = layer.project(x), []
            mx.eval(projected)
            for first in rows[::size]:
                own = rows[first : first + size]
                layout = Layout([len(own)], [rows], first_query=first)
                mixed = ops.encoder_attention(layout, self.config.num_heads)(projected, bias)
                slices.append(ops.fuse(layer.finish(ops.take(x, own), mixed)))
                mx.eval(slices[-1])
                yield
            mx.eval(x := mx.concatenate(slices))
        return x

    def store_sources(
        self, states: Sequence[mx.array], seats: Sequence[Seat], cache: Cache
    ) -> Iterator[mx.array]:
        """Write the cross-attention's keys and values: a layer for each array that is evaluated."""
        starts = accumulate((len(each) for each in states), initial=0)
        spans = zip(starts, (len(seat.source_slots) for seat in seats), strict=False)
        rows = [row for start, length in spans for row in range(start, start + length)]
        x = self.ops.fuse(self.ops.take(mx.concatenate(list(states)), rows))
        write = cache.source_writer(seats)
        for index, layer in enumerate(self.decoder):
            weights = layer.cross_attention.key_value
            yield write(index, self.ops.linear(x, weights, norm=self.encoder_norm))

    def decode(
        self,
        tokens: Sequence[int] | Array,
        counts: Sequence[int],
        histories: Sequence[History],
        cache: Cache,
        *,
        last_only: bool = False,
    ) -> mx.array:
        """Append `counts[i]` of the tokens to history i, and return the logits after each.

        The cache is written lazily, so evaluate each pass or feed its result to the next.
        """
        cached = cache.begin(histories, counts)
        x = self._run_decoder(self.ops.take(self.decoder_embedding, tokens), cached)
        if last_only and sum(counts) > len(counts):
            x = self.ops.take(x, [end - 1 for end in accumulate(counts)])
        return self.ops.fuse(self.ops.linear(x, self.head, norm=self.decoder_norm))
