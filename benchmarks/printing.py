"""`script()`, beside TVM's printer on the same programs. Times are CPU times.

Given a folder, it prints the `*.tvmscript` files in each of its subfolders instead.
"""

import gc
import sys
import time
import timeit
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

from programs import by_kind
from timing import print_table

from irloom.runtime import to_tvm
from irloom.script import parse


def times_faster(text):
    ours = parse(text)
    timers = [timeit.Timer(x.script, timer=time.thread_time) for x in (ours, to_tvm(ours))]
    our_time, their_time = map(
        min, zip(*([t.timeit(1) for t in timers] for _ in range(5)), strict=True)
    )
    return their_time / our_time


def main():
    texts = defaultdict(list) if sys.argv[1:] else by_kind()
    for folder in sys.argv[1:]:
        for path in sorted(Path(folder).glob("*/*.tvmscript")):
            texts[path.parent.name].append(path.read_text("utf-8"))
    gc.freeze()
    ratios = {kind: list(map(times_faster, group)) for kind, group in texts.items()}
    ratios["all"] = [ratio for group in ratios.values() for ratio in group]
    rows = [(kind, len(x), geometric_mean(x), min(x)) for kind, x in ratios.items()]
    print_table(["Programs", "Count", "TVM / irloom", "Worst"], rows)


if __name__ == "__main__":
    main()
