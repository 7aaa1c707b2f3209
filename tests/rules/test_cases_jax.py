"""The checks and the costs on what JAX itself writes."""

import pytest

import hlologic

pytestmark = pytest.mark.jax


def array(*sizes):
    import jax

    return jax.ShapeDtypeStruct(sizes, "float32")


def test_a_swapped_carry_is_copied_on_every_iteration():
    import jax

    def fibonacci(a, b):
        return jax.lax.fori_loop(0, 9, lambda _, pair: (pair[1], pair[0] + pair[1]), (a, b))

    compiled = jax.jit(fibonacci).lower(array(512, 512), array(512, 512)).compile()
    findings = list(hlologic.load(compiled).check(select=["loop-carry-copy"]))
    assert findings
    assert all(f.source[0] == __file__ and "runs 9 times: 9 MiB in all" in f.message for f in findings)


def test_a_callback_in_nested_scans():
    import jax

    def printing(x, _):
        jax.debug.print("{}", x)
        return x + 1, None

    def nested(x):
        return jax.lax.scan(lambda x, _: jax.lax.scan(printing, x, length=5), x, length=3)[0]

    lowered = jax.jit(nested).lower(array(8))
    (finding,) = hlologic.load(lowered).check(select=["host-callback-in-loop"])
    assert "runs 15 times, passing 32 B each time" in finding.message


@pytest.mark.parametrize("groups", [1, 4])
def test_flops_of_a_convolution_and_its_gradients_agree_with_xla(groups):
    import jax

    def convolve(x, kernel):
        return jax.lax.conv_general_dilated(
            x, kernel, (2, 1), "SAME", None, (1, 2), feature_group_count=groups
        )

    def with_gradients(x, kernel):
        y, backward = jax.vjp(convolve, x, kernel)
        return backward(y)

    lowered = jax.jit(with_gradients).lower(array(2, 4, 17, 19), array(8, 4 // groups, 3, 3))
    total = hlologic.load(lowered).costs().opcodes["convolution"]
    assert (total.instructions, total.flops) == (3, lowered.cost_analysis()["flops"])
