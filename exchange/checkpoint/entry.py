"""`load_checkpoint`, which imports NumPy only when it is called."""

from __future__ import annotations

import os
from typing import Any

from .limits import CheckpointError


def load_checkpoint(
    path: str | os.PathLike[str],
    *,
    mmap: bool = False,
    verify: bool = True,
    memory_limit: int | None = None,
) -> Any:
    """Read a `torch.save` file, or a TorchScript archive's attributes; tensors become NumPy arrays.

    Nothing that the file names is imported or called. With `mmap=True` large storages are mapped
    and not read, so the file must not be written to while they are in use.
    `verify=False` skips the checksums, so that mapped data is not read until it is used.
    `memory_limit` bounds the bytes made by reading, inflating and converting; by default it is
    256 MiB plus 32 times the file's size. A bad file raises `CheckpointError`.
    """
    from .formats import read  # NumPy is slow to import.

    with open(path, "rb") as file:
        try:
            return read(file, mmap, verify, memory_limit)
        except CheckpointError as error:
            raise CheckpointError(f"{os.fsdecode(path)}: {error}") from None
