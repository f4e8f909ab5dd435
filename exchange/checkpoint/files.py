"""Tells a checkpoint's format from its first bytes, and follows an index to its shards."""

from __future__ import annotations

import codecs
import json
import os
from pathlib import Path, PureWindowsPath
from typing import Any

from . import arrays, pytorch
from .container import File, Zip, zip_entries
from .limits import Budget, CheckpointError, quoted


class Loading:
    """One call of `load_checkpoint`, whose files share a budget."""

    def __init__(self, is_mapped: bool, verify: bool, memory_limit: int | None) -> None:
        self.is_mapped, self.verify = is_mapped, verify
        self.budget = Budget(memory_limit)

    def read(self, path: str | os.PathLike[str], is_shard: bool = False) -> Any:
        with open(path, "rb") as stream:
            try:
                file = File(stream, self.is_mapped, self.budget)
                value = self._contents(file, Path(os.fsdecode(path)), is_shard)
                file.check_unchanged()
                return value
            except MemoryError:
                cause = "there is not enough memory for the sizes that it declares"
            except CheckpointError as error:
                cause = str(error)
        raise CheckpointError(f"{os.fsdecode(path)}: {cause}")

    def _contents(self, file: File, path: Path, is_shard: bool) -> Any:
        head = file[:64]
        if arrays.is_safetensors(head):
            if not path.is_file():  # Its library opens it again.
                raise CheckpointError("safetensors cannot be read from a pipe")
            return arrays.read_safetensors(file, path)
        if head.startswith(b"PK"):
            entries = zip_entries(file)
            if arrays.is_npz(entries):
                return arrays.read_npz(file, entries)
            return pytorch.read_zip(Zip(file, entries, self.verify))
        if pytorch.is_legacy(head):
            return pytorch.read_legacy(file)
        if head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{") and not is_shard:
            return self._shards(_weight_map(file), path.parent)
        raise CheckpointError(f"it is not a checkpoint: {_what_else(file)}")

    def _shards(self, places: dict[str, str], folder: Path) -> dict[str, Any]:
        shards = dict.fromkeys(places.values())
        for shard in shards:
            # This kind of path takes both separators, so the check is the same on every system.
            written = PureWindowsPath(shard)
            if written.anchor or ".." in written.parts or not shard.isprintable():
                raise CheckpointError(f"the shard {quoted(shard)} is not a path in its folder")
            if not os.path.isfile(folder / shard):
                raise CheckpointError(f"the shard {quoted(shard)} is missing")
        tensors = {}
        for name, shard in places.items():
            if (held := shards[shard]) is None:
                held = shards[shard] = self.read(folder / shard, is_shard=True)
            if not isinstance(held, dict) or name not in held:
                raise CheckpointError(f"the shard {quoted(shard)} does not hold {quoted(name)}")
            tensors[name] = held[name]
        return tensors


def _weight_map(index: File) -> dict[str, str]:
    try:
        places = json.loads(index[:]).get("weight_map")
    except (ValueError, RecursionError) as error:
        raise CheckpointError(f"it is not valid JSON: {error}") from None
    if not isinstance(places, dict) or not all(type(shard) is str for shard in places.values()):
        raise CheckpointError("it is JSON, but has no `weight_map` from names to files")
    return places


def _what_else(data: File) -> str:
    if not data:
        return "the file is empty"
    if data[:23] == b"version https://git-lfs":
        return "it is a Git LFS pointer; run `git lfs pull` to get the file"
    if data[:6] == b"\x93NUMPY":
        return "it is one array, which `numpy.load` reads"
    if data[257:262] == b"ustar":
        return "it is a tar archive"
    if data[:1] == b"\x80":
        return "it is a pickle that `torch.save` did not write, or it is truncated"
    return f"it starts with {data[:8]!r}"
