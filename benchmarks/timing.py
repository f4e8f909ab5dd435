"""Side-by-side timing, shared by the benchmarks."""

import gc
import time
from collections.abc import Callable, Mapping, Sequence


def best_times(
    contenders: Mapping[str, Callable[[], object]],
    rounds: int = 5,
    calls: int = 1,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """Each contender's best seconds per call. Rounds interleave, so noise slows all alike."""
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, contender in contenders.items():
            gc.collect()
            start = clock()
            for _ in range(calls):
                result = contender()
            best[name] = min(best[name], (clock() - start) / calls)
            del result
    return best


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print a Markdown table, with floats to two decimals."""
    for row in (header, ["---"] * len(header), *rows):
        cells = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |")
    print()
