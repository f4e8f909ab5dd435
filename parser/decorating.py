"""`decorate`, which is every language's decorator."""

from __future__ import annotations

from functools import partial
from typing import Any

from ..ir.display.diagnostics import DiagnosticError, error
from ..ir.display.spelling import closest
from .class_body import ClassBody
from .classes import parse_class
from .closure import Closure
from .dialect import Dialect
from .function import Declared

_ACCEPTED_OPTIONS: set[str] = set()
"""Options that are known to be no misspelling. The search for one is slow."""


def decorate(dialect: type[Dialect], definition: object = None, /, **options: object) -> Any:
    """Parse a function or a class in `dialect`; without one, give a decorator that does.

    In a class body the result is a `Declared`, so that `ir_module` can parse it with the others.
    """
    if dialect.option_names is not None or not _ACCEPTED_OPTIONS.issuperset(options):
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
    """A dialect that lists no options takes any, but for a misspelling of the shared one."""
    listed = dialect.option_names
    known = (*(listed or ()), "check_well_formed")
    for name in options:
        if name not in known and (listed is not None or closest(name, known)):
            problem = error("unknown-keyword", f"{dialect.language} has no option `{name}`")
            raise problem.suggest(name, known)
    if listed is None:
        _ACCEPTED_OPTIONS.update(options)
