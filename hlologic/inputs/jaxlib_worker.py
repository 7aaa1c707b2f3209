"""Run as a script by `conversion`: StableHLO or a proto on standard input, HLO text on standard output."""

from __future__ import annotations

import sys

_FIRST_FIELD = b"\x0a"


def module_proto(data: bytes) -> bytes:
    """Take the `HloModuleProto` out of an `HloProto` or an `HloSnapshot`.

    Each wraps the next as its first field. A module's own first field is its name, which is no message.
    """
    while data.startswith(_FIRST_FIELD):
        size, start = 0, 1
        for shift, byte in enumerate(data[1:11]):
            size |= (byte & 0x7F) << 7 * shift
            start += 1
            if byte < 0x80:
                break
        if not size or not data.startswith(_FIRST_FIELD, start):
            break
        data = data[start : start + size]
    return data


def convert(kind: str, data: bytes) -> str:
    from jaxlib import _hlo, _jax

    if kind == "proto":
        module = _hlo.HloModule.from_serialized_hlo_module_proto(module_proto(data))
    else:
        module = _jax.mlir.mlir_module_to_xla_computation(data, False, False).as_hlo_module()
    return str(module.to_string())


if __name__ == "__main__":
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # An abort must not leave a core file behind.
    try:
        text = convert(sys.argv[1], sys.stdin.buffer.read())
    except Exception as error:
        sys.exit(" ".join(str(error).split()))
    sys.stdout.buffer.write(text.encode("utf-8", "replace"))
