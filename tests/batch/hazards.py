"""Functors that misbehave in a worker. They stand apart so that a worker can import them cheaply."""

import os
import signal
from multiprocessing.connection import Connection
from pathlib import Path

RULES = """.functor visit(name: symbol): number
.decl visited(name: symbol, n: number)
visited(name, @visit(name)) :- module(_, name).
"""


def die_on_poison(name):
    if name == "poison":
        os.kill(os.getpid(), signal.SIGKILL)
    return 1


def die_once(name):
    if name == "poison" and not Path("died").exists():
        Path("died").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return 1


def die_twice(name):
    if name == "poison" and not Path("died again").exists():
        Path("died again" if Path("died").exists() else "died").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return 1


def die_while_sending(name):
    """Leave half a message in the pool's pipe, as a kill at the wrong moment does."""

    def send_half(connection, data):
        os.write(connection.fileno(), (1 << 20).to_bytes(4) + b"half")
        os.kill(os.getpid(), signal.SIGKILL)

    if name == "poison" and not Path("died").exists():
        Path("died").touch()
        Connection._send_bytes = send_half
    return 1


def process_id(_):
    return os.getpid()
