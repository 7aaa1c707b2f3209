"""Generates groups with many channels, for the companion analysis and the channel checks.

Run it to write a group's modules into a folder.
"""

from __future__ import annotations

import argparse
from pathlib import Path

STATE = "(s32[], f32[8])"
CONDITION = f"""condition {{
  state = {STATE} parameter(0)
  i = s32[] get-tuple-element(state), index=0
  limit = s32[] constant(10)
  ROOT more = pred[] compare(i, limit), direction=LT
}}
"""
Transfer = tuple[str, int]  # "send" or "recv", and the channel
Loop = list[Transfer]


def generate(channels: int = 2000, sets: str = "many") -> list[str]:
    """The texts of a group in which each transfer is in a loop.

    `sets` is one of:
    - "many": two modules, and a companion set of two loops for each channel;
    - "one": a pipeline with a module for each stage, whose loops are all one companion set;
    - "crowded": that one set folded into two modules, so that `companion-same-device` fires.
    """
    ids = range(1, channels + 1)
    if sets == "many":
        members = [[[(opcode, channel)] for channel in ids] for opcode in ("send", "recv")]
    elif sets in ("one", "crowded"):
        stages = [
            [(opcode, channel) for opcode, channel in (("recv", n), ("send", n + 1)) if channel in ids]
            for n in range(channels + 1)
        ]
        members = [[stage] for stage in stages] if sets == "one" else [stages[::2], stages[1::2]]
    else:
        raise ValueError(f'sets must be "many", "one" or "crowded", not {sets!r}')
    return [_module(index, loops) for index, loops in enumerate(members)]


def _module(index: int, loops: list[Loop]) -> str:
    entry = [f"ENTRY main {{\n  state.0 = {STATE} parameter(0)"]
    entry += [
        f"  state.{n + 1} = {STATE} while(state.{n}), condition=condition, body=body.{n}"
        for n in range(len(loops))
    ]
    bodies = [_body(n, loop) for n, loop in enumerate(loops)]
    return "\n".join([f"HloModule member_{index}\n", CONDITION, *bodies, *entry, "}\n"])


def _body(n: int, transfers: Loop) -> str:
    lines = [
        f"state = {STATE} parameter(0)",
        "i = s32[] get-tuple-element(state), index=0",
        "data = f32[8] get-tuple-element(state), index=1",
        "order = token[] after-all()",
    ]
    data = "data"
    for opcode, channel in transfers:
        if opcode == "send":
            lines.append(f"send = (f32[8], u32[], token[]) send({data}, order), channel_id={channel}")
            lines.append(f"sent = token[] send-done(send), channel_id={channel}")
        else:
            lines.append(f"recv = (f32[8], u32[], token[]) recv(order), channel_id={channel}")
            lines.append(f"arrived = (f32[8], token[]) recv-done(recv), channel_id={channel}")
            lines.append("received = f32[8] get-tuple-element(arrived), index=0")
            data = "received"
    lines += [
        "one = s32[] constant(1)",
        "next = s32[] add(i, one)",
        f"ROOT out = {STATE} tuple(next, {data})",
    ]
    return "\n  ".join([f"body.{n} {{", *lines]) + "\n}\n"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--channels", type=int, default=2000)
    parser.add_argument("--sets", choices=["many", "one", "crowded"], default="many")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for number, text in enumerate(generate(arguments.channels, arguments.sets)):
        (arguments.folder / f"member_{number:05}.hlo").write_text(text)
