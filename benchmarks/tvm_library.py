"""The time that TVM's own kernel library takes to load, with and without `install()`.

Run with no arguments. Each round is a new process, in which TVM itself is imported before the clock
starts. Importing irloom is a row of its own, and a part of the total.
"""

import importlib
import importlib.util
import json
import subprocess
import sys
import time

from timing import print_table

ROUNDS = 2
TARGETS = ("cuda", "rocm", "metal", "x86", "arm_cpu", "hexagon")


def import_intrinsics() -> None:
    for target in TARGETS:
        importlib.import_module(f"tvm.s_tir.tensor_intrin.{target}")


def build_attention() -> None:
    """The kernels of a paged cache, with the sizes of a 7B model."""
    from tvm.relax.frontend.nn.llm import _decode_kernels as decode
    from tvm.relax.frontend.nn.llm import _prefill_kernels as prefill
    from tvm.relax.frontend.nn.llm.tree_attn import tree_attn, tree_attn_with_paged_kv_cache
    from tvm.target import Target

    heads, half = (8, 32, 128), "float16"
    with Target("nvidia/nvidia-a100") as target:
        decode._attention_decode(*heads, half, False, {}, target)
        prefill._attention_prefill(*heads, half, False, {}, target)
        prefill._attention_prefill_ragged(*heads, 128, half, {}, target)
        prefill._attention_sequence_prefill(*heads, half, target)
        tree_attn(*heads, half, {}, target)
        tree_attn_with_paged_kv_cache(*heads, half, {}, target)


def one_round(parser: str) -> dict[str, float]:
    """Seconds of CPU time for each step."""
    importlib.import_module("tvm")

    def switch() -> None:
        if parser == "irloom":
            importlib.import_module("irloom.script.tvm").install(fallback=False)

    steps = {
        "Import irloom and install": switch,
        "Import the tensor intrinsics": import_intrinsics,
        "Build six attention kernels": build_attention,
    }
    times = {}
    for name, step in steps.items():
        start = time.process_time()
        step()
        times[name] = time.process_time() - start
    return times | {"Total": sum(times.values())}


def main() -> None:
    rounds: dict[str, list[dict[str, float]]] = {"tvm": [], "irloom": []}
    for _ in range(ROUNDS):
        for parser, results in rounds.items():
            results.append(json.loads(subprocess.check_output([sys.executable, __file__, parser])))
    rows = []
    for step in rounds["tvm"][0]:
        theirs, ours = (min(each[step] for each in results) for results in rounds.values())
        rows.append([step, theirs, ours, "" if "irloom" in step else theirs / ours])
    print_table(["Step", "TVM's parser (s)", "With `install()` (s)", "Times as fast"], rows)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(one_round(sys.argv[1])))
    elif importlib.util.find_spec("tvm"):
        main()
    else:
        print("This benchmark needs Apache TVM.")
