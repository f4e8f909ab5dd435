"""A complete language for state machines, built on irloom's public names alone.

It declares its nodes, says what assignment, `if` and `return` mean, and checks its own rules.
Source recovery, spans, error recovery, printing, equality and storage come from irloom.
"""

import operator

from irloom import ir
from irloom.ir import Expr, Node, Var, node, walk
from irloom.parser import Structured, definition, error, ignored, register_language


@node("fsm.Machine")
class Machine(Node):
    """States, of which the first is the start. The parameters are its counters."""

    params: tuple = definition()
    body: tuple
    name: str = ignored()


@node("fsm.State")
class State(Node):
    name: str
    body: tuple = ()


@node("fsm.On")
class On(Node):
    """What the enclosing state does when `event` arrives."""

    event: str
    body: tuple = ()


@node("fsm.Choose")
class Choose(Node):
    """Runs the first `When` in its body whose condition holds."""

    body: tuple = ()


@node("fsm.When")
class When(Node):
    condition: Expr
    body: tuple = ()


@node("fsm.Set")
class Set(Node):
    counter: Var
    value: Expr


@node("fsm.Goto")
class Goto(Node):
    """Ends the handler, in another state."""

    state: str


ACTIONS = (Choose, Set, Goto)
MAY_HOLD = {Machine: (State,), State: (On,), On: ACTIONS, Choose: (When,), When: ACTIONS}


class Machines(Structured):
    """The parser calls these hooks with values, and places what they make at the user's text."""

    language = "a state machine"
    function = Machine

    def bind(self, name, value, previous):
        if not isinstance(previous, Var):
            if isinstance(value, Expr):
                raise error("not-a-counter", f"`{name}` is not a counter").help("add a parameter")
            return value
        self.emit(self.call(Set, [previous, value], {}))
        return previous

    def if_(self, branches):
        cases = []
        for condition, body in branches:
            case = self.call(When, [True if condition is None else condition], {})
            cases.append(case.replace(body=self.block(body)))
        self.emit(Choose(tuple(cases), at=cases[0]))

    def return_(self, value):
        self.emit(self.call(Goto, [value], {}))

    def verify(self, machine):
        states = {}
        for state in (item for item in machine.body if isinstance(item, State)):
            if (first := states.setdefault(state.name, state)) is not state:
                problem = error("duplicate-state", f"`{state.name}` is defined twice", at=state)
                yield problem.note("the first is here", at=first)
        if not machine.body:
            yield error("no-states", "a machine needs a state", at=machine)
        for item in walk(machine):
            if isinstance(item, Goto) and item.state not in states:
                problem = error("unknown-state", f"there is no state `{item.state}`", at=item)
                yield problem.suggest(item.state, states)
            for child in item.body if type(item) in MAY_HOLD else ():
                if not isinstance(child, MAY_HOLD[type(item)]):
                    names = type(child).__name__, type(item).__name__
                    yield error("misplaced", "`{}` cannot be in `{}`".format(*names), at=child)


fsm = register_language("fsm", machine=Machines)

OPERATORS = {
    ir.Add: operator.add,
    ir.Sub: operator.sub,
    ir.Mul: operator.mul,
    ir.EQ: operator.eq,
    ir.NE: operator.ne,
    ir.LT: operator.lt,
    ir.LE: operator.le,
    ir.GT: operator.gt,
    ir.GE: operator.ge,
    ir.And: operator.and_,
    ir.Or: operator.or_,
}


def _value(expr, counters):
    if isinstance(expr, Var):
        return counters[expr.name]
    if isinstance(expr, ir.IntImm):
        return expr.value
    if type(expr) not in OPERATORS:
        raise error("unsupported", "a machine cannot compute this", at=expr)
    return OPERATORS[type(expr)](_value(expr.a, counters), _value(expr.b, counters))


def _act(actions, counters):
    """Carry out a handler, and give the state that it goes to, if any."""
    for action in actions:
        if isinstance(action, Goto):
            return action.state
        if isinstance(action, Set):
            counters[action.counter.name] = _value(action.value, counters)
            continue
        chosen = next((case for case in action.body if _value(case.condition, counters)), None)
        if chosen and (state := _act(chosen.body, counters)) is not None:
            return state
    return None


def run(machine, events):
    """The state and the counters after `events`. An event without a handler changes nothing."""
    states = {state.name: state for state in machine.body}
    current = machine.body[0]
    counters = {parameter.name: 0 for parameter in machine.params}
    for event in events:
        handler = next((on for on in current.body if on.event == event), None)
        current = states.get(handler and _act(handler.body, counters), current)
    return current.name, counters
