"""Time and memory of `load_checkpoint` beside `torch.load`, each measured in a fresh process."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

from timing import best_times, print_table

# Tensors, and float32 elements in each.
FILES = {"2,000 small tensors": (2000, 256), "604 MB in 36 tensors": (36, 1 << 22)}
READERS = {
    "torch.load": ("torch", {"weights_only": True}),
    "torch.load, mmap=True": ("torch", {"weights_only": True, "mmap": True}),
    "load_checkpoint": ("irloom", {}),
    "load_checkpoint, verify=False": ("irloom", {"verify": False}),
    "load_checkpoint, mmap=True, verify=False": ("irloom", {"mmap": True, "verify": False}),
}


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def write(path: str, name: str) -> None:
    import torch

    count, size = FILES[name]
    torch.manual_seed(0)
    torch.save({f"layer{i}.weight": torch.rand(size) for i in range(count)}, path)


def measure(path: str, reader: str) -> list[float]:
    """Seconds to import, seconds to load, megabytes that loading adds, and a sum of the values."""
    package, options = READERS[reader]
    start = time.perf_counter()
    if package == "torch":
        from torch import load
    else:
        import irloom.exchange.checkpoint.files  # noqa: F401  What the first call imports.
        from irloom.runtime import load_checkpoint as load
    import_time = time.perf_counter() - start
    import numpy as np

    before = peak_megabytes()
    tensors = load(path, **options)
    added = peak_megabytes() - before
    total = sum(float(np.asarray(tensor).sum(dtype="float64")) for tensor in tensors.values())
    del tensors
    seconds = best_times({reader: lambda: load(path, **options)}, rounds=3)[reader]
    return [import_time, seconds, added, total]


def in_new_process(*arguments: str) -> list[float]:
    output = subprocess.check_output([sys.executable, __file__, *arguments])
    return json.loads(output)


def main() -> None:
    if not find_spec("torch"):
        print(
            "PyTorch is not installed, and it writes the files and is the peer: nothing measured."
        )
        return
    for name in FILES:
        with tempfile.TemporaryDirectory() as folder:
            path = str(Path(folder, "model.pt"))
            in_new_process("write", path, name)
            results = {reader: in_new_process("measure", path, reader) for reader in READERS}
        if len({total for *_, total in results.values()}) != 1:
            raise SystemExit(f"the readers disagree about the values of {name}")
        peer = results["torch.load"][1]
        print_table(
            [name, "import, s", "load, ms", "time / torch.load", "peak memory added, MB"],
            [
                [reader, imported, seconds * 1e3, seconds / peer, added]
                for reader, (imported, seconds, added, _) in results.items()
            ],
        )


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps({"write": write, "measure": measure}[sys.argv[1]](*sys.argv[2:])))
    else:
        main()
