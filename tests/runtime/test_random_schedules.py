"""Seeded random schedules made by TVM give TVM's results. `IRLOOM_SCHEDULES=1000` tries more."""

import contextlib
import os
import random

import numpy as np
import pytest

from irloom.runtime import build, from_tvm
from irloom.runtime.placement import dependent_loops, plan_allocations


def pipeline(te, chance):
    """A few stages on integers, so that any order of summation gives the same result."""
    rows, columns = chance.choice([(24, 32), (17, 23), (32, 16)])
    source = stage = te.placeholder((rows, columns), "int32", name="source")
    for number in range(chance.randint(2, 4)):
        stage = next_stage(te, chance, stage, f"stage{number}")
    return te.create_prim_func([source, stage])


def next_stage(te, chance, x, name):
    from tvm import tirx

    rows, columns = map(int, x.shape)
    k, m = te.reduce_axis((0, 3), "k"), te.reduce_axis((0, 2), "m")

    def padded(i, j):
        return tirx.if_then_else(tirx.all(i >= 1, i <= rows, j >= 1), x[i - 1, j - 1], 0)

    shape, rule = chance.choice(
        [
            ((rows, columns), lambda i, j: x[i, j] * 3 + i),
            ((columns, rows), lambda i, j: x[j, i] - j),
            ((rows - 2, columns - 1), lambda i, j: x[i, j] + x[i + 2, j + 1] * 2),
            ((rows + 2, columns + 1), padded),
            ((rows - 2, columns), lambda i, j: te.sum(x[i + k, j] * (k + 1), axis=k)),
            ((rows - 2, columns - 1), lambda i, j: te.max(x[i + k, j + m], axis=[k, m])),
            ((rows, columns * 2), lambda i, j: x[i, j // 2] + j),
            ((rows, columns // 2 + 1), lambda i, j: te.sum(x[i, j] * x[i, k], axis=k)),
        ]
    )
    return te.compute(shape, rule, name=name)


def scheduled(tvm, seed):
    from tvm import s_tir, te

    chance = random.Random(seed)
    plain = pipeline(te, chance)
    schedule = s_tir.Schedule(plain)
    blocks = schedule.get_child_blocks(schedule.get_sblock("root"))

    def attempt(step, *args):
        with contextlib.suppress(s_tir.ScheduleError, tvm.error.InternalError):
            step(*args)

    def reshape(block, skip):
        for _ in range(chance.randint(0, 3)):
            if loops := schedule.get_loops(block)[skip:]:
                k, move = chance.randrange(len(loops)), chance.choice("ssfr")
                if move == "s":
                    attempt(schedule.split, loops[k], [None, chance.choice([2, 3, 4, 8])])
                elif move == "f" and k + 1 < len(loops):
                    attempt(schedule.fuse, loops[k], loops[k + 1])
                else:
                    attempt(schedule.reorder, *chance.sample(list(loops), len(loops)))

    reshape(blocks[-1], 0)
    attempt(schedule.parallel, chance.choice(schedule.get_loops(blocks[-1])[:2]))
    for block, consumer in zip(blocks[-2::-1], blocks[::-1], strict=False):
        loops = schedule.get_loops(consumer)
        depth = chance.randrange(min(len(loops), 4))
        attempt(schedule.compute_at, block, loops[depth], chance.random() < 0.5)
        reshape(block, depth + 1)
        if chance.random() < 0.2:
            attempt(schedule.vectorize, schedule.get_loops(block)[-1])
    for block in blocks:
        if chance.random() < 0.3:
            attempt(schedule.decompose_reduction, block, chance.choice(schedule.get_loops(block)))
    return plain, schedule.mod["main"]


def run_in_tvm(tvm, function, source, shape):
    result = tvm.runtime.tensor(np.zeros(shape, "int32"))
    tvm.compile(function, target="llvm")["main"](tvm.runtime.tensor(source), result)
    return result.numpy()


@pytest.mark.parametrize("seed", range(int(os.environ.get("IRLOOM_SCHEDULES", 12))))
def test_a_random_schedule_gives_the_result_that_tvm_does(tvm, seed):
    plain, function = scheduled(tvm, seed)
    kernel = from_tvm(function)
    given, shape = ([extent.value for extent in param.ty.shape] for param in kernel.params)
    source = np.random.default_rng(seed).integers(-9, 9, given).astype("int32")
    expected = run_in_tvm(tvm, plain, source, shape)
    if not np.array_equal(run_in_tvm(tvm, function, source, shape), expected):
        # It miscompiles a vectorized `j // 2`, and hoists `T.init` out of a recomputed stage.
        pytest.skip("under this schedule, TVM's own result changes")
    for backend in ("python", "auto"):
        built = build(kernel, backend)
        for _ in range(1 if backend == "python" else 5):
            result = np.zeros(shape, "int32")
            built(source, result)
            assert np.array_equal(result, expected), kernel.script()


def test_nearly_all_random_schedules_keep_their_threads(tvm):
    kernels = [from_tvm(scheduled(tvm, seed)[1]) for seed in range(40)]
    plans = [plan_allocations(kernel) for kernel in kernels]
    assert sum(map(bool, map(dependent_loops, kernels, plans))) <= 4
    assert sum(bool(plan.moved) for plan in plans) >= 35
