"""Turn LLVM IR text into machine code for this CPU, which lives as long as its `Library`."""

from __future__ import annotations

import ctypes
import itertools
import os
import re
import threading
from collections.abc import Iterable, Mapping
from contextlib import closing
from enum import Enum
from functools import cache
from types import MappingProxyType
from typing import Any

import llvmlite.binding as llvm
import numpy as np

LOCK = threading.RLock()
"""Held while compiling: target machines are shared, and LLVM does not lock them."""

if hasattr(os, "register_at_fork"):
    # A child must not inherit LLVM from the middle of another thread's compilation.
    os.register_at_fork(
        before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release
    )

_serial = itertools.count()
_WINDOWS = os.name == "nt"
"""There llvmlite has only LLVM's older loader, which may put sections any distance apart and aborts
if an offset then needs over 32 bits. ELF objects in the large code model have no such offsets."""


class Effort(Enum):
    """How much time to spend on making code fast."""

    NONE = 0
    """Straight to machine code, in time linear in the text."""
    FULL = 2


class LinkError(RuntimeError):
    """Machine code needs a symbol that this process does not have."""


class Library:
    """Loaded machine code. `library[name]` is the address of an exported symbol."""

    __slots__ = ("__weakref__", "_tracker")

    def __init__(
        self,
        text: str,
        exports: Iterable[str],
        imports: Mapping[str, int] = MappingProxyType({}),
        effort: Effort = Effort.FULL,
    ) -> None:
        builder = llvm.JITLibraryBuilder()
        for name in exports:
            builder.export_symbol(name)
        for name, address in {**_known_functions(text), **imports}.items():
            builder.import_symbol(name, address)
        with LOCK:
            builder.add_object_img(_object_code(text, effort)).add_current_process()
            try:
                tracker = builder.link(_linker(), f"irloom{next(_serial)}")
            except RuntimeError as failure:
                needs = ", ".join(name for name in _declared(text) if name not in imports)
                raise LinkError(f"cannot load code that needs {needs}: {failure}") from None
        # The collector cannot see into an array, so it never unloads the code while a finaliser
        # elsewhere in the same garbage might still call it.
        self._tracker = np.empty(1, object)
        self._tracker[0] = tracker

    def __getitem__(self, name: str) -> int:
        address: int = self._tracker[0][name]
        return address

    def keep_forever(self) -> None:
        """Never unload the code, not even at exit: threads may still be inside it."""
        self._tracker[0].detach()


def _declared(text: str) -> list[str]:
    return re.findall(r"^declare \w+ @(\w+)\(", text, re.MULTILINE)


def _known_functions(text: str) -> dict[str, int]:
    """The functions that `text` declares and that a search of the process may get wrong.

    An embedding program may not export CPython's. A Windows process holds several C libraries,
    and the one that Python uses has some functions only under a leading underscore.
    """
    found = {}
    for name in _declared(text):
        if name.startswith(("Py", "_Py")):
            found[name] = getattr(ctypes.pythonapi, name, None)
        elif _WINDOWS:
            library = ctypes.cdll.ucrtbase
            found[name] = getattr(library, name, None) or getattr(library, f"_{name}", None)
    return {name: ctypes.cast(f, ctypes.c_void_p).value or 0 for name, f in found.items() if f}


@cache
def host_features() -> Mapping[str, bool]:
    """What this CPU can do, by LLVM's names."""
    try:
        return dict(llvm.get_host_cpu_features())
    except RuntimeError:  # LLVM cannot tell on every system; the CPU's name then decides.
        return {}


@cache
def host_triple() -> str:
    return str(llvm.get_process_triple()) + ("-elf" if _WINDOWS else "")


def _object_code(text: str, effort: Effort) -> bytes:
    machine = _machine(effort)
    header = f'target triple = "{host_triple()}"\ntarget datalayout = "{_data_layout()}"\n'
    # A context never gives back its constants and metadata, so each module gets its own.
    with (
        closing(llvm.create_context()) as context,
        closing(llvm.parse_assembly(header + text, context)) as module,
    ):
        module.verify()  # LLVM aborts the process on a malformed module.
        _optimise(module, machine, effort)
        return bytes(machine.emit_object(module))


def _optimise(module: object, machine: object, effort: Effort) -> None:
    if effort is Effort.NONE:
        return
    options = llvm.create_pipeline_tuning_options(speed_level=effort.value)
    options.loop_vectorization = options.slp_vectorization = True
    builder = llvm.create_pass_builder(machine, options)
    passes = builder.getModulePassManager()
    passes.run(module, builder)
    # `ModulePassManager.close` finds an empty `_dispose` first, and would leak the passes.
    llvm.newpassmanagers.NewPassManager._dispose(passes)
    passes.detach()


@cache
def _machine(effort: Effort) -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = ",".join(("+" if on else "-") + name for name, on in host_features().items())
    return llvm.Target.from_triple(host_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        features=features,
        opt=effort.value,
        reloc="static" if _WINDOWS else "pic",
        codemodel="large" if _WINDOWS else "small",
        jit=True,
    )


@cache
def _data_layout() -> str:
    return str(_machine(Effort.NONE).target_data)


@cache
def _linker() -> Any:
    linker = llvm.create_lljit_compiler(
        _machine(Effort.NONE), use_jit_link=not _WINDOWS, suppress_errors=True
    )
    linker._owned = True  # It must outlive every library, whatever the order of clean-up at exit.
    return linker
