"""Compile real Flax steps for eight CPU devices, and write their HLO, to try the checks on.

python -m benchmarks.flax_steps DIR && hlologic check DIR
"""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

os.environ.setdefault("XLA_FLAGS", "--xla_force_host_platform_device_count=8")

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

WIDTH = 512
VOCABULARY = 2048
TOKENS = (32, 128)


class Block(nn.Module):
    dtype: Any = jnp.float32
    decode: bool = False

    @nn.compact
    def __call__(self, x: Any, _: None = None) -> tuple[Any, None]:
        attention = nn.MultiHeadDotProductAttention(8, dtype=self.dtype, decode=self.decode)
        x += attention(nn.LayerNorm(dtype=self.dtype)(x))
        hidden = nn.gelu(nn.Dense(4 * WIDTH, dtype=self.dtype)(nn.LayerNorm(dtype=self.dtype)(x)))
        return x + nn.Dense(WIDTH, dtype=self.dtype)(hidden), None


class Transformer(nn.Module):
    scanned: bool = False
    dtype: Any = jnp.float32
    decode: bool = False

    @nn.compact
    def __call__(self, tokens: Any) -> Any:
        x = nn.Embed(VOCABULARY, WIDTH, dtype=self.dtype)(tokens)
        if self.scanned:
            axes = {"params": 0, "cache": 0}
            layers = nn.scan(nn.remat(Block), variable_axes=axes, split_rngs={"params": True}, length=4)
            x, _ = layers(self.dtype, self.decode)(x, None)
        else:
            for _ in range(2):
                x, _ = Block(self.dtype, self.decode)(x)
        return nn.Dense(VOCABULARY, dtype=self.dtype)(x)


class Recurrent(nn.Module):
    @nn.compact
    def __call__(self, tokens: Any) -> Any:
        return nn.Dense(VOCABULARY)(nn.RNN(nn.LSTMCell(WIDTH))(nn.Embed(VOCABULARY, WIDTH)(tokens)))


class Spectral(nn.Module):
    """Mixes tokens with an FFT, which the partitioner cannot split."""

    @nn.compact
    def __call__(self, tokens: Any) -> Any:
        x = nn.Embed(VOCABULARY, WIDTH)(tokens)
        return nn.Dense(VOCABULARY)(x + jnp.fft.fft(x, axis=1).real)


class Convolutional(nn.Module):
    @nn.compact
    def __call__(self, tokens: Any) -> Any:
        x = nn.Embed(VOCABULARY, WIDTH)(tokens)
        for dilation in (1, 2):
            x += nn.relu(nn.Conv(WIDTH, (3,), kernel_dilation=dilation)(x))
        return nn.Dense(VOCABULARY)(x)


def _spread(value: Any, axis: int | None) -> Any:
    mesh = Mesh(np.array(jax.devices()), ("data",))
    split = axis is not None and value.ndim > 1
    spec = (
        PartitionSpec(*(None,) * (axis % value.ndim), "data")
        if split and axis is not None
        else PartitionSpec()
    )
    return jax.ShapeDtypeStruct(value.shape, value.dtype, sharding=NamedSharding(mesh, spec))


def training(model: nn.Module, *, shard_weights: bool, microbatches: int = 1) -> Any:
    optimizer = optax.adamw(1e-3)

    def loss(weights: Any, tokens: Any) -> Any:
        logits = jnp.asarray(model.apply(weights, tokens), jnp.float32)
        return optax.softmax_cross_entropy_with_integer_labels(logits, jnp.roll(tokens, -1, 1)).mean()

    def step(state: Any, batches: Any) -> Any:
        weights, moments = state

        def accumulate(total: Any, tokens: Any) -> Any:
            return jax.tree.map(jnp.add, total, jax.grad(loss)(weights, tokens)), None

        gradients, _ = jax.lax.scan(accumulate, jax.tree.map(jnp.zeros_like, weights), batches)
        updates, moments = optimizer.update(gradients, moments, weights)
        return optax.apply_updates(weights, updates), moments

    weights = jax.eval_shape(model.init, jax.random.key(0), jnp.zeros(TOKENS, jnp.int32))
    state = weights, jax.eval_shape(optimizer.init, weights)
    state = jax.tree.map(partial(_spread, axis=-1 if shard_weights else None), state)
    batches = _spread(jax.ShapeDtypeStruct((microbatches, *TOKENS), jnp.int32), 1)
    kept = jax.tree.map(lambda value: value.sharding, state)
    return jax.jit(step, donate_argnums=0, out_shardings=kept).lower(state, batches)


def decoding(model: nn.Module) -> Any:
    def generate(variables: Any, first: Any) -> Any:
        def next_token(carry: Any, _: None) -> Any:
            cache, token = carry
            logits, changed = model.apply({**variables, "cache": cache}, token, mutable="cache")
            return (changed["cache"], jnp.argmax(logits, -1)), token

        return jax.lax.scan(next_token, (variables["cache"], first), length=TOKENS[1])[1]

    variables = jax.eval_shape(model.init, jax.random.key(0), jnp.zeros(TOKENS, jnp.int32))
    return jax.jit(generate).lower(variables, jax.ShapeDtypeStruct((TOKENS[0], 1), jnp.int32))


STEPS: dict[str, Callable[[], Any]] = {
    "scanned": lambda: training(Transformer(scanned=True), shard_weights=True, microbatches=4),
    "unrolled_bf16": lambda: training(Transformer(dtype=jnp.bfloat16), shard_weights=True, microbatches=2),
    "data_parallel": lambda: training(Transformer(), shard_weights=False),
    "recurrent": lambda: training(Recurrent(), shard_weights=True),
    "spectral": lambda: training(Spectral(), shard_weights=False),
    "convolutional": lambda: training(Convolutional(), shard_weights=True, microbatches=2),
    "decoding": lambda: decoding(Transformer(scanned=True, decode=True)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="DIR")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for name, lower in STEPS.items():
        (folder / f"{name}.hlo").write_text(lower().compile().as_text())
        print(name, flush=True)


if __name__ == "__main__":
    main()
