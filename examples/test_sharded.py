"""Assertions on a sharded JAX function, through the `hlo` fixture.

XLA_FLAGS=--xla_force_host_platform_device_count=8 pytest examples/test_sharded.py
"""

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, NamedSharding, PartitionSpec

COLLECTIVES = 'opcode(i, op), (op = "all-gather" ; op = "all-reduce")'


def layer(x, w):
    return jnp.tanh(x @ w)


def compile_layer(w_spec):
    assert jax.device_count() == 8, "set XLA_FLAGS=--xla_force_host_platform_device_count=8"
    mesh = Mesh(jax.devices(), ("data",))
    by_rows = NamedSharding(mesh, PartitionSpec("data"))
    x = jax.ShapeDtypeStruct((1024, 64), "float32", sharding=by_rows)
    w = jax.ShapeDtypeStruct((64, 64), "float32", sharding=NamedSharding(mesh, w_spec))
    return jax.jit(layer, out_shardings=by_rows).lower(x, w).compile()


def test_replicated_weights_need_no_communication(hlo):
    compiled = compile_layer(PartitionSpec())
    hlo.assert_no_findings(compiled)
    hlo.assert_rows(compiled, COLLECTIVES, [])


def test_sharded_weights_are_gathered_once(hlo):
    compiled = compile_layer(PartitionSpec("data"))
    hlo.assert_rows(compiled, 'n = count : { opcode(_, "all-gather") }', [1])
