"""Decides where long-running code stops to poll, so that Ctrl-C or a time limit can end it.

Work is counted in operators. A nest of loops whose work is known before it starts is paid for as a
whole, so its inner loops stay exactly as they were. Only other loops count as they go.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

from ...ir.site import Place
from ...ir.tasks import Task, run
from ...ir.types import FLOAT64, INT64
from . import builders
from . import nodes as core
from .builders import ZERO, binary, cast, constant
from .names import names_in, size_of
from .nodes import Apply, Block, Const, Expr, Loop, Stmt, While

WORK_BETWEEN_POLLS = 1 << 25
"""About a millisecond of vectorised code, and under a second of the slowest."""
_LARGEST_FORMULA = 200

Work: TypeAlias = Expr | None
"""An upper bound, as a float64 so that it cannot wrap. None if only running the code can tell."""


def with_polls(function: core.Function, is_entry: bool) -> core.Function:
    """A copy of `function` that never does much more than `WORK_BETWEEN_POLLS` without a `Poll`."""
    planner = _Planner(is_entry)
    body, work = run(planner.block(function.body, repeated=not is_entry))
    return replace(function, body=body if is_entry else [_poll(function.at, work), *body])


class _Planner:
    def __init__(self, is_entry: bool) -> None:
        self._is_entry = is_entry
        self._turns: dict[Stmt, Work] = {}
        self._returning: set[Stmt] = set()

    def block(self, block: Block, repeated: bool) -> Task[tuple[Block, int]]:
        """`block` with polls, and the work that they leave for the code around it to count."""
        result: Block = []
        uncounted = 0
        for statement in block:
            uncounted += _own_work(statement)
            if isinstance(statement, core.If):
                then, first = yield self.block(statement.then, repeated)
                otherwise, second = yield self.block(statement.otherwise, repeated)
                result.append(replace(statement, then=then, otherwise=otherwise))
                uncounted += max(first, second)
            elif isinstance(statement, While) and runs_once(statement):
                body, inner = yield self.block(statement.body, repeated)
                result.append(replace(statement, body=body))
                uncounted += inner
            elif isinstance(statement, Loop | While):
                whole = yield self._loop_work(statement)
                if type(whole) is Const and uncounted + whole.value <= WORK_BETWEEN_POLLS:
                    result.append(statement)
                    uncounted += int(whole.value)
                else:
                    result.append((yield self._long_loop(statement, whole, repeated)))
            else:
                result.append(statement)
        return result, uncounted

    def _long_loop(self, loop: Loop | While, whole: Work, repeated: bool) -> Task[Stmt]:
        turn, returns = self._turns[loop], loop in self._returning
        polled: Stmt
        if type(turn) is Const and turn.value <= WORK_BETWEEN_POLLS:
            polled = replace(loop, turn_work=constant(int(turn.value)))
        else:
            body, work = yield self.block(loop.body, repeated=True)
            polled = replace(loop, body=[_poll(loop.at, work + 1), *body])
            if type(turn) is Apply and not returns:
                in_strips = replace(loop, turn_work=cast(turn, INT64, exact=True))
                polled = _if_brief(turn, [in_strips], polled)
        if repeated and isinstance(loop, Loop) and type(whole) is Apply and not returns:
            # Cutting a loop into strips costs too much if it is short and often entered.
            if type(turn) is Const:
                turns = binary("max", binary("sub", loop.stop, loop.start), ZERO)
                brief = binary("le", turns, constant(WORK_BETWEEN_POLLS // int(turn.value)))
                paid = core.Poll(loop.at, binary("mul", turns, constant(int(turn.value))))
                return core.Versioned(loop.at, brief, [paid, loop], [polled])
            paid = core.Poll(loop.at, cast(whole, INT64, exact=True))
            return _if_brief(whole, [paid, loop], polled)
        return polled

    def _loop_work(self, loop: Loop | While) -> Task[Work]:
        """The work of the whole loop, in terms of what is known before it. Notes that of a turn."""
        if loop not in self._turns:
            turn = yield self._block_work(loop.body, loop)
            if loop in self._returning and not self._is_entry:
                turn = None  # A strip is paid for at its end, which a `Return` would skip.
            self._turns[loop] = turn if turn and _is_known_before(turn, loop) else None
        turn = self._turns[loop]
        if turn is None or isinstance(loop, While):
            return turn if isinstance(loop, While) and runs_once(loop) else None
        turns = binary("max", binary("sub", loop.stop, loop.start), ZERO)
        if not builders.is_movable(turns):
            return None
        if type(turns) is Const:
            return _combined("mul", constant(turns.value, FLOAT64), turn)
        if _jumps(loop.body, core.Break):  # A search usually ends long before its bound.
            return None
        return _combined("mul", cast(builders.inexact(turns), FLOAT64), turn)

    def _block_work(self, block: Block, loop: Stmt) -> Task[Work]:
        fixed = 1
        varying: Work = constant(0, FLOAT64)
        for statement in core.statements(block, _branches):
            fixed += _own_work(statement)
            if isinstance(statement, Loop | While):
                varying = _combined("add", varying, (yield self._loop_work(statement)))
            elif isinstance(statement, core.Call):
                varying = None
            if isinstance(statement, core.Return) or statement in self._returning:
                self._returning.add(loop)
        return _combined("add", varying, constant(fixed, FLOAT64))


def _poll(at: Place, work: int) -> core.Poll:
    return core.Poll(at, constant(min(work, WORK_BETWEEN_POLLS)))


def _if_brief(work: Expr, then: Block, otherwise: Stmt) -> core.Versioned:
    brief = binary("le", work, constant(WORK_BETWEEN_POLLS, FLOAT64))
    return core.Versioned(otherwise.at, brief, then, [otherwise])


def _own_work(statement: Stmt) -> int:
    match statement:
        case core.Allocate(count=Const(value=count), zeroed=True):
            return 1 + int(count) // 8
        case core.Allocate():
            return 1 << 12
    return size_of(statement)


def _combined(op: str, a: Work, b: Work) -> Work:
    if a is None or b is None or a.size + b.size > _LARGEST_FORMULA:
        return None
    if type(a) is Const and type(b) is Const:
        value = a.value + b.value if op == "add" else a.value * b.value
        return constant(min(value, 2.0**63), FLOAT64)
    return b if op == "add" and builders.is_constant(a, 0) else binary(op, a, b)


def _is_known_before(work: Expr, loop: Loop | While) -> bool:
    read = set(names_in([work]))
    return not read or all(read.isdisjoint(core.targets(s)) for s in core.statements([loop]))


def _branches(statement: Stmt) -> Sequence[Block]:
    return core.blocks_of(statement) if isinstance(statement, core.If) else ()


def _jumps(body: Block, kind: type[Stmt]) -> bool:
    """Whether a loop's body has a `Break` or a `Continue` of that loop."""
    return any(isinstance(statement, kind) for statement in core.statements(body, _branches))


def runs_once(loop: While) -> bool:
    """An inlined function that returns early is such a loop."""
    ends = bool(loop.body) and isinstance(loop.body[-1], core.Break)
    return ends and not _jumps(loop.body, core.Continue)
