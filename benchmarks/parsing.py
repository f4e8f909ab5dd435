"""Parsing text and importing the package, beside TVM and Python's own parser."""

import ast
import gc
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from statistics import geometric_mean

import tvm
from programs import by_kind
from scaling import statements
from timing import best_times, print_table

from irloom.runtime import to_tvm
from irloom.script import parse

PARSERS = {
    "irloom": parse,
    "exported": lambda text: to_tvm(parse(text)),
    "tvm": tvm.script.from_source,
    "ast": ast.parse,
}
TIMED_IMPORT = """\
import time
start = time.perf_counter()
from {}.script import ir, tirx
print(time.perf_counter() - start)
"""


def summary(kind, times):
    pairs = ("tvm", "irloom"), ("tvm", "exported"), ("irloom", "ast")
    return kind, len(times), *(geometric_mean(t[a] / t[b] for t in times) for a, b in pairs)


def import_seconds(package, bytecode):
    """With bytecode cached, as after any install or first import."""
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": bytecode}
    command = [sys.executable, "-P", "-c", TIMED_IMPORT.format(package)]
    return float(subprocess.check_output(command, env=environment))


def kept_bytes(text):
    gc.collect()
    tracemalloc.start()
    module = parse(text)
    gc.collect()
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    del module
    return kept


def main():
    texts = by_kind()
    gc.freeze()  # Otherwise each parser pays for collections that scan TVM's own modules.
    times = {
        kind: [
            best_times(
                {name: partial(parser, text) for name, parser in PARSERS.items()},
                clock=time.process_time,
            )
            for text in group
        ]
        for kind, group in texts.items()
    }
    times["all"] = [each for group in times.values() for each in group]
    header = "Programs", "Count", "TVM / irloom", "TVM / with export", "irloom / ast.parse"
    print_table(header, [summary(kind, group) for kind, group in times.items()])

    text = statements(10_000)
    print_table(("Text (KB)", "Its IR keeps (KB)"), [(len(text) / 1e3, kept_bytes(text) / 1e3)])

    with tempfile.TemporaryDirectory() as cache:
        rounds = [[import_seconds(name, cache) for name in ("irloom", "tvm")] for _ in range(7)]
    ours, theirs = map(min, zip(*rounds, strict=True))
    header = "Import of ir and tirx", "irloom (ms)", "TVM (ms)", "TVM / irloom"
    print_table(header, [("best of 7", ours * 1e3, theirs * 1e3, theirs / ours)])


if __name__ == "__main__":
    main()
