"""Modules for tests of the page."""

from tests.cli.samples import ROOT

DECODE = ROOT / "fixtures" / "report" / "decode.hlo"


def loops(*calls):
    """A module from `(caller, body, trips)`, callees first. Each body has a copy of 1 KiB, and None is unknown."""
    state = "(s32[], s32[], f32[256])"
    unpack = (
        f"s = {state} parameter(0)\ni = s32[] get-tuple-element(s), index=0\n"
        "n = s32[] get-tuple-element(s), index=1\nx = f32[256] get-tuple-element(s), index=2\n"
    )
    text, own = "HloModule nest\n", {}
    for k, (caller, body, trips) in enumerate(calls):
        limit = f"constant({trips})" if trips else "get-tuple-element(s), index=1"
        text += f"test{k} {{\n{unpack}limit = s32[] {limit}\nROOT c = pred[] compare(i, limit), direction=LT\n}}\n"
        own.setdefault(body, "")
        own[caller] = own.pop(caller, "") + (
            f"z{k} = s32[] constant(0)\nt{k} = {state} tuple(z{k}, n, x)\n"
            f"{body}.{k} = {state} while(t{k}), condition=test{k}, body={body}\n"
        )
    for name, inner in own.items():
        if name != "main":
            text += (
                f"{name} {{\n{unpack}{inner}y = f32[256] copy(x)\none = s32[] constant(1)\n"
                f"j = s32[] add(i, one)\nROOT r = {state} tuple(j, n, y)\n}}\n"
            )
    return f"{text}ENTRY main {{\nn = s32[] parameter(0)\nx = f32[256] parameter(1)\n{own['main']}}}\n"


def distinct_copies(count):
    """Findings of `idle-copy` that do not fold."""
    lines = (f"x{n} = f32[{n + 1}] parameter({n})\ny{n} = f32[{n + 1}] copy(x{n})\n" for n in range(count))
    return f"HloModule many\nENTRY main {{\n{''.join(lines)}}}\n"
