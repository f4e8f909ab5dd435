"""`decorate`, which is every language's decorator."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any

from ..ir.display.diagnostics import DiagnosticError, error
from ..ir.display.spelling import closest
from .class_body import ClassBody
from .classes import parse_class
from .closure import Closure
from .dialect import Dialect
from .function import Declared


def decorate(dialect: type[Dialect], definition: object = None, /, **options: object) -> Any:
    """Parse a function or a class in `dialect`; without one, give a decorator that does.

    In a class body the result is a `Declared`, so that `ir_module` can parse it with the others.
    """
    check_options(dialect, options)
    if definition is None:
        return partial(decorate, dialect, **options)
    try:
        is_class = isinstance(definition, (type, ClassBody))
        if is_class and dialect.define_class is not Dialect.define_class:
            return parse_class(dialect, ClassBody.of(definition), options)
        declared = Declared(dialect, Closure.of(definition), options)
        return declared if declared.closure.in_class else declared.parse()
    except DiagnosticError as problem:
        raise problem.with_traceback(None) from None  # Our frames say nothing about the program.


def check_options(dialect: type[Dialect], options: dict[str, Any]) -> None:
    listed = dialect.option_names
    if (name := _unknown_option(None if listed is None else tuple(listed), *options)) is not None:
        problem = error("unknown-keyword", f"{dialect.language} has no option `{name}`")
        raise problem.suggest(name, (*(listed or ()), "check_well_formed"))


@lru_cache(maxsize=64)
def _unknown_option(listed: tuple[str, ...] | None, *given: str) -> str | None:
    """A dialect that lists no options takes any, but for a misspelling of the shared one."""
    known = (*(listed or ()), "check_well_formed")
    others = (name for name in given if name not in known)
    return next((name for name in others if listed is not None or closest(name, known)), None)
