"""`%load_ext irloom`, which adds the `%%irloom` cell magic."""

from __future__ import annotations

from typing import Any

from ..parser import Template
from ..parser.driver import Policy, Scope, is_program, parse_text, read_source
from ..script.environment import PACKAGES, PREDEFINED


def load_ipython_extension(ipython: Any) -> None:
    """Add the `%%irloom` cell magic. IPython calls this for `%load_ext irloom`."""
    from IPython.core.error import UsageError
    from IPython.display import Code

    def irloom(line: str, cell: str) -> Any:
        """Parse the cell as TVMScript, bind its definition's name, and display it.

        `I`, `T` and `R` need no imports, and the notebook's names are in reach.
        `%%irloom --explore` shows the source and the IR side by side.
        """
        options = line.partition("#")[0].split()
        if options not in ([], ["--explore"]):
            raise UsageError(f"%%irloom takes only --explore, not {line.strip()!r}")
        program = _run(ipython, f"\n{cell}")  # The magic is the cell's first line.
        if isinstance(program, Template):  # It has no IR until it is specialized.
            if options:
                raise UsageError(f"explore `{program.name}.specialize(...)`, which has IR")
            written = program.closure.origin.source.excerpt_of(program.closure.tree)
            text = written.text.strip("\n")
            return Code(text, language="python")  # type: ignore[no-untyped-call]
        return program.explore() if options else program

    ipython.register_magic_function(irloom, "cell")


def _run(ipython: Any, text: str) -> Any:
    visible = {
        name: value
        for name, value in ipython.user_ns.items()
        if not (name in PREDEFINED and _is_from_tvm(value))
    }
    filename = ipython.compile.cache(text, ipython.displayhook.prompt_count)
    outer, bound = Scope(Scope(None, PREDEFINED), visible), dict[str, Any]()
    program = parse_text(read_source(text, filename), outer, Policy(PACKAGES), names=bound)
    ipython.push({name: value for name, value in bound.items() if is_program(value)})
    return program


def _is_from_tvm(value: object) -> bool:
    """As in any text, `T` means irloom's even where TVM's is imported."""
    owner = getattr(value, "__module__" if isinstance(value, type) else "__name__", None)
    return isinstance(owner, str) and owner.partition(".")[0] == "tvm"
