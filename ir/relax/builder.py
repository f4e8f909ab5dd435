"""Building a Relax function from plain Python, with no source to parse."""

from __future__ import annotations

from typing import Any

from ..expr import Var
from ..passes import normalize, verify
from ..site import here
from .nodes import BindingBlock, Function, SeqExpr, VarBinding
from .op import as_expr


class GraphBuilder:
    """Each method adds a parameter or a binding, at the place of the Python call."""

    def __init__(self, name: str = "main", *, pure: bool = True) -> None:
        self._name, self._pure, self._place = name, pure, here()
        self._params: list[Var] = []
        self._bindings: list[VarBinding] = []

    def parameter(self, name: str, ty: Any) -> Var:
        """Add a parameter of a type such as `R.Tensor((n, 4), "float32")`."""
        self._params.append(variable := Var(name, ty))
        return variable

    def let(self, name: str, value: object) -> Var:
        """Compute `value` now, which may nest calls."""
        value = as_expr(value)
        self._bindings.append(VarBinding(variable := Var(name, value.ty), value))
        return variable

    def finish(self, result: object) -> Function:
        """The function that returns `result`, normalized and verified."""
        value, place = as_expr(result), self._place
        body = SeqExpr((BindingBlock(tuple(self._bindings), at=place),), value, value.ty, at=place)
        attrs: Any = {"global_symbol": self._name}
        params = tuple(self._params)
        function = normalize(
            Function(params, body, value.ty, self._pure, attrs, self._name, at=place)
        )
        verify(function)
        return function
