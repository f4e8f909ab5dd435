"""`load_checkpoint`, which imports NumPy only when it is called."""

from __future__ import annotations

import os
from typing import Any


def load_checkpoint(
    path: str | os.PathLike[str],
    *,
    mmap: bool = False,
    verify: bool = True,
    memory_limit: int | None = None,
) -> Any:
    """Read a file of `torch.save`, TorchScript, safetensors or npz, or a JSON index of shards.

    Tensors become NumPy arrays, and nothing that the file names is imported or called. With
    `mmap=True` large storages are mapped and not read, so the file must not be written to while
    they are in use. `verify=False` skips the checksums, so that mapped data is not read until it
    is used. `memory_limit` bounds the bytes made by reading, inflating and converting; by default
    it is 256 MiB plus 32 times the size of the files. A bad file raises `CheckpointError`.
    """
    from .files import Loading  # NumPy is slow to import.

    return Loading(mmap, verify, memory_limit).read(path)
