"""Every way that users hold a program: files, pipes, dump folders, protos, StableHLO and JAX objects."""

from hlologic.inputs.content import Content, fetch
from hlologic.inputs.detection import backend, stage
from hlologic.inputs.folders import Step, find_files, pass_steps
from hlologic.inputs.reading import read, read_each, read_text

__all__ = [
    "Content",
    "Step",
    "backend",
    "fetch",
    "find_files",
    "pass_steps",
    "read",
    "read_each",
    "read_text",
    "stage",
]
