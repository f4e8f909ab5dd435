"""Printing IR of any dialect as Python text. A dialect adds a rule for each of its nodes::

    @expression(Cast)
    def _cast(p: Printer, node: Cast) -> Doc:
        return call("T.Cast", node.ty, node.value)

    @statement(While)
    def _while(p: Printer, node: While) -> Iterator[Node]:
        with p.block("while {}", node.condition):
            yield node.body

Rules never print a child themselves. They put it in a `Doc` or yield it, so nothing recurses.
"""

from .doc import Doc, call, code, commas, infix, lambda_, prefix, subscript, unless
from .engine import Printer, script, script_with_ranges, summary
from .rules import expression, namespace, operator, statement

__all__ = [
    "Doc",
    "Printer",
    "call",
    "code",
    "commas",
    "expression",
    "infix",
    "lambda_",
    "namespace",
    "operator",
    "prefix",
    "script",
    "script_with_ranges",
    "statement",
    "subscript",
    "summary",
    "unless",
]
