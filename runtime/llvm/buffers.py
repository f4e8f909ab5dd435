"""A `Pool` in machine code. Each entry is three words: a block, its aligned start and its size."""

from __future__ import annotations

import mmap
from functools import cache

from .machine_code import LOCK, Library
from .text import Function, Module, Value

_BLOCK, _START, _SIZE, _WORDS = range(4)
_ALIGNMENT = 64
_HUGE = 1 << 22
"""From this many bytes NumPy asks for huge pages, which spare most of the cost of page faults."""


def new_pool(f: Function, size: int) -> Value:
    ty = f"[{size * _WORDS} x i64]"
    pool = f.stack(ty)
    f.prologue.append(f"store {ty} zeroinitializer, {pool}")
    return pool


def release(pool: Value, size: int) -> None:
    for entry in range(size):
        pool.function.call("void", "free", pool.at(entry * _WORDS + _BLOCK).load("ptr"))


def take(pool: Value, size: int, spared: Value, count: int, wanted: Value, zeroed: bool) -> Value:
    """`wanted` bytes that none of the `count` pointers at `spared` points into, or else null."""
    f = pool.function
    with LOCK:
        routine = f.constant("ptr", _library()["take"])
    numbers = (f.constant("i64", number) for number in (size, count, zeroed))
    return f.call("ptr", routine, pool, spared, wanted, *numbers)


@cache
def _library() -> Library:
    module = Module()
    f = module.function("take", "ptr", "ptr", "ptr", "i64", "i64", "i64", "i64", exported=True)
    pool, spared, wanted, size, count, zeroed = f.params
    zero, clears, free = wanted.like(0), zeroed.compare("ne", 0), f.variable("ptr")
    entries = f.open_loop(zero, size)
    entry = pool.at(entries.index * _WORDS)
    start, room = entry.at(_START).load(), entry.at(_SIZE).load()
    is_filled = start.compare("ne", 0)
    pointers = f.open_loop(zero, count)
    is_outside = (spared.at(pointers.index).load() - start).compare("ugt", room)
    f.require(is_outside | is_filled.binary("xor", 1), entries.next)
    pointers.close()
    with f.when(is_filled & room.compare("uge", wanted)):
        reused = start.convert("inttoptr", "ptr")
        with f.when(clears):
            byte, volatile = f.constant("i8", 0), f.constant("i1", 0)
            f.call("void", "llvm.memset.p0.i64", reused, byte, wanted, volatile)
        f.do(f"ret {reused}")
        f.start(f.label())
    with f.when(is_filled | free.get().compare("eq", 0)):
        free.set(entry)
    entries.close()

    entry, padded = free.get(), wanted + _ALIGNMENT
    f.call("void", "free", entry.at(_BLOCK).load("ptr"))
    block = f.variable("ptr")
    with f.when(clears):
        block.set(f.call("ptr", "calloc", padded, wanted.like(1)))
    with f.when(zeroed.compare("eq", 0)):
        block.set(f.call("ptr", "malloc", padded))
    address = block.get().convert("ptrtoint", "i64")
    start = (address + (_ALIGNMENT - 1)) & -_ALIGNMENT
    for word, value in ((_BLOCK, address), (_START, start), (_SIZE, wanted)):
        entry.at(word).store(value)
    if hasattr(mmap, "MADV_HUGEPAGE"):
        with f.when(wanted.compare("uge", _HUGE) & address.compare("ne", 0)):
            page = (start + (mmap.PAGESIZE - 1)) & -mmap.PAGESIZE
            advice = f.constant("i32", mmap.MADV_HUGEPAGE)
            f.call("i32", "madvise", page, wanted - (page - start), advice)
    f.do(f"ret {start.convert('inttoptr', 'ptr')}")
    library = Library(str(module), ["take"])
    library.keep_forever()
    return library
