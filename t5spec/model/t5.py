"""T5 and its descendants. A model holds weights only; sequences own their caches."""

from collections.abc import Sequence
from itertools import accumulate, chain, pairwise

import mlx.core as mx

from t5spec.model.backend import Layout, Plan, Small
from t5spec.model.cache import DecoderCache
from t5spec.model.weights import Weights


class SelfAttention:
    def __init__(self, weights: Weights, name: str, norm: str) -> None:
        self.ops, self.heads = weights.ops, weights.config.num_heads
        self.norm = weights.norm(norm)
        self.qkv = weights.matrix(name, "query_proj", "key_proj", "value_proj")
        self.out = weights.matrix(name, "out_proj")

    def __call__(
        self,
        x: mx.array,
        plan: Plan,
        bias: mx.array,
        cache: mx.array | None = None,
        slots: Plan = None,
    ) -> mx.array:
        qkv = self.ops.linear(x, self.qkv, norm=self.norm)
        if cache is not None:
            cache = self.ops.store(cache, qkv, slots)
        mixed = self.ops.attend(qkv, cache, plan, self.heads, bias)
        return self.ops.linear(mixed, self.out, residual=x)


class CrossAttention:
    def __init__(self, weights: Weights, name: str, norm: str) -> None:
        self.ops, self.heads = weights.ops, weights.config.num_heads
        self.norm = weights.norm(norm)
        self.query = weights.matrix(name, "query_proj")
        self.key_value = weights.matrix(name, "key_proj", "value_proj")
        self.out = weights.matrix(name, "out_proj")

    def __call__(self, x: mx.array, plan: Plan, cache: mx.array) -> mx.array:
        queries = self.ops.linear(x, self.query, norm=self.norm)
        mixed = self.ops.attend(queries, cache, plan, self.heads)
        return self.ops.linear(mixed, self.out, residual=x)


class FeedForward:
    def __init__(self, weights: Weights, name: str, norm: str) -> None:
        gated = weights.config.gated
        self.ops, self.activation = weights.ops, weights.config.activation
        self.norm = weights.norm(norm)
        self.up = weights.matrix(name, *(["wi_0", "wi_1"] if gated else ["wi"]), gated=gated)
        self.down = weights.matrix(name, "wo")

    def __call__(self, x: mx.array) -> mx.array:
        hidden = self.ops.linear(x, self.up, norm=self.norm, activation=self.activation)
        return self.ops.linear(hidden, self.down, residual=x)


class EncoderLayer:
    def __init__(self, weights: Weights, name: str) -> None:
        self.attention = SelfAttention(weights, f"{name}.attention", f"{name}.ln1")
        self.feed_forward = FeedForward(weights, f"{name}.dense", f"{name}.ln2")


class DecoderLayer:
    def __init__(self, weights: Weights, name: str) -> None:
        self.attention = SelfAttention(weights, f"{name}.self_attention", f"{name}.ln1")
        self.cross_attention = CrossAttention(weights, f"{name}.cross_attention", f"{name}.ln2")
        self.feed_forward = FeedForward(weights, f"{name}.dense", f"{name}.ln3")


class T5:
    """Call it within `mx.stream(model.ops.device)`."""

    def __init__(self, weights: Weights) -> None:
        self.config = config = weights.config
        self.ops, self.int8 = weights.ops, weights.int8
        self.embedding, self.head = weights.embedding_and_head()
        self.encoder = weights.layers(EncoderLayer, "encoder", config.num_encoder_layers)
        self.encoder_biases = weights.biases("encoder", config.num_encoder_layers)
        self.encoder_norm = weights.norm("encoder.ln")
        self.decoder = weights.layers(DecoderLayer, "decoder", config.num_decoder_layers)
        self.decoder_biases = weights.biases("decoder", config.num_decoder_layers)
        output_scale = config.d_model**-0.5 if config.scale_output else 1.0
        self.decoder_norm = weights.norm("decoder.ln", output_scale)

    @property
    def pass_size(self) -> float:
        """What a decoding pass costs, relative to another model's: weights, or on a GPU, ops."""
        config = self.config
        if not self.ops.cheap_sync:
            return config.num_decoder_layers
        layer = 6 * config.num_heads * config.d_kv + (2 + config.gated) * config.d_ff
        weights = config.d_model * (config.num_decoder_layers * layer + config.vocab_size)
        return weights / 2 if self.int8 else weights

    def encode(self, sources: Sequence[Sequence[int]]) -> list[mx.array]:
        """Each source's hidden states. The final norm is fused into `store_sources`."""
        counts = [len(source) for source in sources]
        rows = [list(range(*span)) for span in pairwise(accumulate(counts, initial=0))]
        plan = self.ops.plan(Layout(counts, rows))
        x = self.ops.take(self.embedding, list(chain(*sources)))
        for layer, bias in zip(self.encoder, self.encoder_biases, strict=True):
            x = layer.feed_forward(layer.attention(x, plan, bias))
        x = self.ops.fuse(x)
        return [self.ops.take(x, own) for own in rows]

    def store_sources(self, encoded: Sequence[mx.array], caches: Sequence[DecoderCache]) -> None:
        """Fill the caches' cross-attention keys and values, once for the whole of decoding."""
        x = mx.concatenate(list(encoded))
        slots = self.ops.slots([slot for cache in caches for slot in cache.source_slots])
        for layer, pool in zip(self.decoder, caches[0].pool.layers, strict=True):
            projected = self.ops.linear(x, layer.cross_attention.key_value, norm=self.encoder_norm)
            mx.async_eval(stored := self.ops.store(pool, projected, slots))
        mx.eval(stored)

    def decode(
        self,
        tokens: Sequence[int] | Small,
        counts: Sequence[int],
        caches: Sequence[DecoderCache],
        *,
        last_only: bool = False,
    ) -> mx.array:
        """Append `counts[i]` of the tokens to sequence i, and return the logits after each.

        The caches are written lazily, so evaluate each pass or feed its result to the next.
        """
        keys = [cache.extend(count) for cache, count in zip(caches, counts, strict=True)]
        fresh = [slot for own, count in zip(keys, counts, strict=True) for slot in own[-count:]]
        slots = self.ops.slots(fresh)
        own_plan = self.ops.plan(Layout(counts, keys, causal=True, window=caches[0].window))
        source_plan = self.ops.plan(Layout(counts, [cache.source_slots for cache in caches]))

        x = self.ops.take(self.embedding, tokens)
        pools = caches[0].pool.layers
        for layer, bias, pool in zip(self.decoder, self.decoder_biases, pools, strict=True):
            x = layer.attention(x, own_plan, bias, pool, slots)
            x = layer.cross_attention(x, source_plan, pool)
            x = layer.feed_forward(x)
        if last_only and len(fresh) > len(caches):
            x = self.ops.take(x, [end - 1 for end in accumulate(counts)])
        return self.ops.fuse(self.ops.linear(x, self.head, norm=self.decoder_norm))
