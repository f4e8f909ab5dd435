"""What a class statement made, whether Python ran it or the parser did."""

from __future__ import annotations

import ast
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from ..ir.display.diagnostics import error
from ..ir.expr import describe
from ..ir.node import Node
from ..ir.site import TextOrigin, current, is_own_module
from .evaluator import Evaluator
from .function import Declared
from .policy import TRUSTED
from .scope import Scope
from .source import locate

_SETTINGS = "__irloom_settings__"


class ClassBody:
    """`annotations` has Python's values for the fields, or "" for those yet to be evaluated."""

    __slots__ = ("_running", "bases", "evaluator", "members", "settings", "tree")

    def __init__(
        self,
        tree: ast.ClassDef,
        evaluator: Evaluator,
        members: Mapping[str, Any],
        bases: Sequence[Any],
        settings: Sequence[tuple[str, Mapping[str, Any]]],
    ) -> None:
        self.tree = tree
        self.evaluator = evaluator
        self.members = members
        self.bases = bases
        self.settings = settings
        self._running: type | None = None

    @classmethod
    def of(cls, given: object) -> ClassBody:
        if isinstance(given, ClassBody):
            return given
        if not isinstance(given, type):
            raise error("bad-definition", f"expected a class, found {describe(given)}")
        found = locate(given)
        assert isinstance(found.tree, ast.ClassDef)
        evaluator = Evaluator(
            found.tree, TextOrigin(found.source), Scope(None, found.visible.names), TRUSTED
        )
        members: dict[str, Any] = {}
        settings: list[Any] = []
        for base in reversed(given.__mro__):
            if base is given or not base.__module__.startswith(("builtins", "irloom.", "typing")):
                members |= {k: v for k, v in vars(base).items() if not _is_bookkeeping(k, v)}
                settings += vars(base).get(_SETTINGS, ())
        body = cls(found.tree, evaluator, members, given.__bases__, settings)
        body._running = given
        return body

    @staticmethod
    def is_plain(base: object) -> bool:
        """Whether `base` is a class of the user's, whose members are inherited."""
        if not isinstance(base, type):
            return isinstance(base, ClassBody)
        home = base.__module__
        return not is_own_module(home) and home.partition(".")[0] not in sys.stdlib_module_names

    @property
    def annotations(self) -> Mapping[str, Any]:
        if self._running is None:
            fields = (each for each in self.evaluator.class_fields if type(each) is ast.AnnAssign)
            return {each.target.id: "" for each in fields}  # type: ignore[union-attr]
        from inspect import get_annotations

        try:
            return get_annotations(self._running)
        except NameError:  # From Python 3.14 on they are evaluated now. The parser gives the place.
            fields = (each for each in self.tree.body if type(each) is ast.AnnAssign)
            return {each.target.id: "" for each in fields if type(each.target) is ast.Name}

    @property
    def statements_run(self) -> set[int] | None:
        """The `id`s of the assignments that have run; None for a class that Python ran."""
        return None if self._running else set(map(id, self.evaluator.class_fields))

    def ancestry(self) -> list[ClassBody]:
        """The plain bases, farthest first, and then this class."""
        if self._running is not None:
            plain = [base for base in self._running.__mro__[1:] if self.is_plain(base)]
            return [*map(ClassBody.of, reversed(plain)), self]
        parents = [ClassBody.of(base) for base in reversed(self.bases) if self.is_plain(base)]
        found = {id(each.tree): each for parent in parents for each in parent.ancestry()}
        return [*found.values(), self]


def _is_bookkeeping(name: str, value: object) -> bool:
    return name.startswith("__") and not isinstance(value, Declared | Node)


def add_setting(field: str, values: Mapping[str, Any], what: str) -> None:
    """Add to the `attrs` or `global_infos` of the class whose body called our caller."""
    class_settings(what, 3).append((field, values))


def class_settings(what: str, depth: int = 2) -> list[tuple[str, Mapping[str, Any]]]:
    """What has been set so far in the class whose body is `depth` calls up."""
    frame = sys._getframe(depth)
    cursor = current()
    if "__qualname__" in frame.f_locals and frame.f_locals is not frame.f_globals:
        settings: list[Any] = frame.f_locals.setdefault(_SETTINGS, [])
        return settings
    if isinstance(cursor, Evaluator) and cursor.class_settings is not None:
        return cursor.class_settings
    raise error("misplaced", f"{what} belongs directly in the body of a module's class")
