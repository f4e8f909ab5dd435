"""The names that a dialect offers, such as `T.`, and what to say when one is not there."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from types import ModuleType
from typing import Any

from ..ir.display.diagnostics import DiagnosticError, error
from ..ir.display.spelling import closest
from ..ir.site import is_own_function

PUBLIC: dict[int, dict[str, Any]] = {}
"""By the `id` of one of irloom's modules, the public members that scripts have asked for."""
LANGUAGE_FUNCTIONS: dict[int, Callable[..., Any]] = {}
"""By the `id` of a function in `PUBLIC`: what the parser calls for it.

That is the function itself or, for a `deferred` one, the unwrapped function in `when_parsing`. Only
functions that run none of the user's code are listed.
"""


class Namespace:
    """An object all of whose public attributes untrusted text may read."""

    __slots__ = ()


class MissingName(AttributeError):
    """An `AttributeError` for plain Python, and a diagnostic for the parser."""

    def __init__(self, code: str, message: str, help: str | None = None, fix: str | None = None):
        super().__init__(f"{message}; {help}" if help else message)
        self.code = code
        self.message = message
        self.help = help
        self.fix = fix

    def problem(self) -> DiagnosticError:
        problem = error(self.code, self.message).help(self.help)
        problem.replacement = self.fix
        return problem


def missing_name(
    prefix: str,
    name: str,
    known: Collection[str],
    *,
    renamed: Mapping[str, str] | None = None,
    removed: Mapping[str, str] | None = None,
    unsupported: Collection[str] = (),
) -> AttributeError:
    """The error for a module's `__getattr__` to raise.

    `renamed` maps old names to new ones of the same meaning, which `check --fix` writes.
    `removed` maps them to advice, and `unsupported` lists names that TVM has and irloom lacks.
    """
    written = f"`{prefix}.{name}`"
    if name.startswith("_"):
        return AttributeError(f"{written} does not exist")
    if renamed and name in renamed:
        advice = f"it is now `{prefix}.{renamed[name]}`; `irloom upgrade` converts whole files"
        return MissingName("old-spelling", f"{written} is an old spelling", advice, renamed[name])
    if removed and name in removed:
        return MissingName("old-spelling", f"{written} is not in TVM 0.27", removed[name])
    if name in unsupported:
        return MissingName("not-implemented", f"TVM has {written}, but irloom does not support it")
    guess = closest(name, known)
    advice = f"did you mean `{guess}`?" if guess else ""
    return MissingName("unknown-attribute", f"{written} does not exist", advice or None)


def public_member(module: ModuleType, name: str) -> Any:
    """A name in the `__all__` of one of irloom's modules, or one that its `__getattr__` gives."""
    names = getattr(module, "__all__", ())
    if name in names:
        value = getattr(module, name)
    elif "__getattr__" in vars(module):
        value = module.__getattr__(name)
    else:
        raise missing_name(module.__name__.rpartition(".")[2], name, names)
    members = PUBLIC.setdefault(id(module), {"": module})  # The module must outlive its `id`.
    is_kept = members.setdefault(name, value) is value
    if is_kept and callable(value) and is_own_function(value):
        LANGUAGE_FUNCTIONS[id(value)] = getattr(value, "__dict__", {}).get("when_parsing", value)
    return value
