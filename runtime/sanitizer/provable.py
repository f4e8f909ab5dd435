"""Refuses a read of scratch that no write can come before."""

from __future__ import annotations

from collections.abc import Mapping

from ...ir.display.diagnostics import DiagnosticError, error
from ...ir.site import Place
from ...ir.tasks import Task, run
from ..core import builders
from ..core import nodes as core
from ..core.markers import Access, Loan
from ..core.nodes import Block, Const, Memory


def refuse_unwritten_reads(body: Block, suspects: Mapping[Memory, Place]) -> None:
    """`suspects` has the memories that are read first, in the order written, and their places."""
    search = _Search(set(suspects))
    run(search.visit(body, set(), False))
    problems = [
        error("uninitialized-read", f"`{read.name}` is read before anything writes it", at=read.at)
        .note("it is allocated here", at=suspects[memory])
        .help("store a first value before this; for a reduction, in `with T.init():`")
        for memory, read in search.first.items()
        if memory not in search.excused
    ]
    if problems:
        raise DiagnosticError(each for problem in problems for each in problem.diagnostics)


class _Search:
    def __init__(self, suspects: set[Memory]) -> None:
        self.suspects = suspects
        self.first: dict[Memory, Access] = {}
        self.in_loop: set[Memory] = set()
        """The memories whose first read lies in the outermost loop that is being visited."""
        self.excused: set[Memory] = set()

    def visit(self, block: Block, surely_read: set[Memory], repeats: bool) -> Task[None]:
        """`surely_read` holds the memories whose first read has taken place if this code runs."""
        for statement in block:
            if isinstance(statement, Access | Loan) and statement.memory in self.suspects:
                memory = statement.memory
                if isinstance(statement, Loan) or statement.value is not None:
                    may_come_first = memory in self.in_loop and memory not in surely_read
                    if may_come_first or memory not in self.first:
                        self.excused.add(memory)
                elif self.first.setdefault(memory, statement) is statement:
                    surely_read.add(memory)
                    self.in_loop.update([memory] * repeats)
            is_loop = isinstance(statement, core.Loop | core.While)
            for inner in _reachable(statement):
                known = surely_read if _always_runs(statement) else set(surely_read)
                yield self.visit(inner, known, repeats or is_loop)
            if not repeats:
                self.in_loop.clear()


def _reachable(statement: core.Stmt) -> list[Block]:
    if isinstance(statement, core.If) and type(statement.condition) is Const:
        return [statement.then if statement.condition.value else statement.otherwise]
    if isinstance(statement, core.Loop):
        is_empty = builders.binary("le", statement.stop, statement.start)
        return [] if builders.is_constant(is_empty, True) else [statement.body]
    return list(core.blocks_of(statement))


def _always_runs(statement: core.Stmt) -> bool:
    if isinstance(statement, core.Loop) and type(statement.start) is type(statement.stop) is Const:
        inside = core.statements(statement.body)
        return not any(isinstance(inner, core.Break | core.Continue) for inner in inside)
    return isinstance(statement, core.If) and type(statement.condition) is Const
