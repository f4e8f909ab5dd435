"""How quickly text past each limit is refused, under a memory cap; memory over redefinitions."""

import gc
import linecache
import resource
import sys
import time

from timing import print_table

from irloom.script import DiagnosticError, parse

MEMORY_CAP = 512 << 20
KERNEL = '@T.prim_func\ndef main(A: T.Buffer((4,), "int32")):\n    A[0] = {}\n'
PAST_A_LIMIT = {
    "Size of the text": KERNEL.format(1) + "    A[0] = 1\n" * 700_000,
    "Steps, in a loop": "while True:\n    pass\n",
    "Steps, in a comprehension": KERNEL.format("[0 for a in range(9999) for b in range(9999)]"),
    "Steps, in expansions": (
        "@T.inline\ndef f(A, k):\n    A[0] += 1\n    if k:\n"
        + "        f(A, k - 1)\n" * 2
        + KERNEL.format("f(A, 40)")
    ),
    "Integer": KERNEL.format("9**9**9"),
    "Container": KERNEL.format("[[0] * 10**4] * 10**4"),
    "String": KERNEL.format("'x' * 10**10"),
    "Keys": KERNEL.format("{k * (2**61 - 1) for k in range(20000)}"),
    "Format": KERNEL.format("f'{1:>9999999999}'"),
    "Depth of calls": f"@T.inline\ndef f():\n    f()\n{KERNEL.format('f()')}",
    "Nesting": KERNEL.format("(" * 100_000 + ")" * 100_000),
}


def refusal(name, text):
    start = time.perf_counter()
    try:
        parse(text)
    except DiagnosticError as error:
        return name, error.diagnostics[-1].code, time.perf_counter() - start
    raise SystemExit(f"{name}: it was not refused")


def blocks_after(turns):
    """Redefine a module as a notebook's cell would, and count Python's live allocations."""
    for turn in turns:
        member = "".join(f"    {line}\n" for line in KERNEL.format(turn).splitlines())
        text = f"from irloom.script import ir as I, tirx as T\n@I.ir_module\nclass M:\n{member}"
        linecache.cache["<cell>"] = len(text), None, text.splitlines(keepends=True), "<cell>"
        exec(compile(text, "<cell>", "exec"), {})
    gc.collect()
    return sys.getallocatedblocks()


def main():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    print_table(("Limit", "Error", "Seconds"), [refusal(*item) for item in PAST_A_LIMIT.items()])
    early, late = blocks_after(range(1000)), blocks_after(range(1000, 10_000))
    header = "Live allocations", "After 1,000 redefinitions", "After 10,000", "Ratio"
    print_table(header, [("", early, late, late / early)])


if __name__ == "__main__":
    main()
