"""Print rules for `T.attr`, launched threads, and the values that attributes hold."""

from __future__ import annotations

from collections.abc import Iterator

from ...expr import Var
from ...printer import Doc, Printer, call, code, expression, lambda_, statement, unless
from ...printer.shared_rules import explicit
from ...types import BOOL, INT64
from ..nodes import DEVICE_ENTRY, AttrStmt, CommReducer, IndexMap, IterVar, Stmt
from .ranges import is_constant
from .uses import uses

FOLLOWED = "the attribute that other statements follow"
_ITER_TYPES = {
    "spatial": "DataPar",
    "thread": "ThreadIndex",
    "reduce": "CommReduce",
    "scan": "Ordered",
    "opaque": "Opaque",
}


def _is_launch(node: AttrStmt) -> bool:
    thread = node.node
    return (
        isinstance(thread, IterVar)
        and thread.iter_type == "thread"
        and node.attr_key
        == ("virtual_thread" if thread.thread_tag == "vthread" else "thread_extent")
        and thread.dom is not None
        and is_constant(thread.dom.min, 0)
    )


def _opening(p: Printer, node: AttrStmt) -> tuple[Doc, Var | None]:
    """The call that opens the scope, and the variable that it returns."""
    subject, value = node.node, node.value
    if _is_launch(node):
        variable, facts = subject.var, uses(p)
        if not p.is_defined(variable):
            if variable.ty is value.ty and facts.is_launched_once(variable):
                return call("T.launch_thread", subject.thread_tag, value), variable
            facts.threads[id(variable)] = subject
        if id(variable) in facts.threads:
            return call("T.launch_thread", variable, value), None
    is_entry = node.attr_key == DEVICE_ENTRY and value.ty is BOOL and is_constant(value, 1)
    if is_entry and type(subject) is int and not subject and p.context.get(FOLLOWED) is not node:
        return call("T.device_entry"), None
    if node.attr_key == "tirx_hint" and isinstance(subject, dict) and is_constant(value, 1):
        return call("T.hint", **explicit(subject)), None
    return call("T.attr", explicit(subject), node.attr_key, value), None


@statement(AttrStmt)
def _attribute(p: Printer, node: AttrStmt) -> Iterator[Stmt]:
    opening, variable = _opening(p, node)
    with p.scope():
        name = None if variable is None else p.define(variable)
        if p.context.get(FOLLOWED) is node:
            with p.block("with {}", code("{} as {}", opening, name) if name else opening):
                yield node.body
        else:  # Without `with`, it lasts to the end of the enclosing block.
            p.line("{}", code("{} = {}", name, opening) if name else opening)
            yield node.body


@expression(IterVar)
def _iter_var(p: Printer, node: IterVar) -> Doc:
    return call("T.iter_var", node.var, node.dom, _ITER_TYPES[node.iter_type], node.thread_tag)


def _function(p: Printer, parameters: tuple[Var, ...], result: object) -> Doc:
    return lambda_([p.define(parameter) for parameter in parameters], result)


@expression(CommReducer)
def _reducer(p: Printer, node: CommReducer) -> Doc:
    results = tuple(explicit(node.result))
    combiner = _function(p, node.lhs + node.rhs, results[0] if len(results) == 1 else results)
    return call("T.comm_reducer", combiner, explicit(node.identity_element))


@expression(IndexMap)
def _index_map(p: Printer, node: IndexMap) -> Doc:
    def mapping(one: IndexMap) -> Doc:
        return _function(p, one.initial_indices, tuple(explicit(one.final_indices)))

    inverse = node.inverse_index_map
    return call(
        "T.index_map",
        mapping(node),
        inverse_index_map=unless(inverse and mapping(inverse), None),
        index_dtype=unless(node.initial_indices[0].ty if node.initial_indices else INT64, INT64),
    )
