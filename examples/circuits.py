"""A hardware language of classes, built on irloom's public names alone."""

from irloom.ir import Expr, IntImm, Node, Var, node, simplify, substitute
from irloom.parser import (
    NOTHING,
    Members,
    Structured,
    definition,
    error,
    ignored,
    register_language,
)


@node("hw.Circuit")
class Circuit(Node):
    """`resets` has a value for each register. The other `params` are inputs."""

    params: tuple = definition()
    body: tuple
    resets: tuple = ()
    name: str = ignored(default="circuit")


@node("hw.Next")
class Next(Node):
    """From the next cycle on, `register` holds `value`."""

    register: Var
    value: Expr


@node("hw.When")
class When(Node):
    condition: Expr
    body: tuple = ()


class Hardware(Structured):
    language = "a circuit"
    function = Circuit
    option_names = ()

    def define_class(self, cls):
        self.signals, self.resets, body = {}, {}, []
        for field in cls.fields:
            with field:  # An error here is recorded at the field, and the next one is still read.
                signal = self.signals[field.name] = self.parameter(field.name, field.type)
                if field.value is not NOTHING:
                    self.resets[field.name] = Next(signal, self.fitted(signal, field.value))
        for method in cls.methods:
            with method:
                body += method.parse(self=Members(cls.name, self.signals)).body
        signals, resets = tuple(self.signals.values()), tuple(self.resets.values())
        return Circuit(signals, tuple(body), resets, cls.name)

    def fitted(self, signal, value):
        if not isinstance(value, Expr | int):
            raise error("bad-value", f"`{signal.name}` needs an integer").about(value)
        return (value if isinstance(value, Expr) else IntImm(value, "int64")).astype(signal.ty)

    def bind(self, name, value, previous):
        circuit = self.enclosing
        if previous is None or circuit.signals.get(name) is not previous:
            return value
        if name not in circuit.resets:
            problem = error("not-a-register", f"`{name}` is an input")
            raise problem.note("give it a reset value here", at=previous)
        self.emit(Next(previous, self.fitted(previous, value)))
        return previous

    def if_(self, branches):
        untaken = True
        for condition, body in branches:
            holds = True if condition is None else condition != 0
            self.emit(When(holds & untaken, self.block(body)))
            untaken = untaken & (condition == 0)


hw = register_language("hw", circuit=Hardware)


def _updates(statements, now):
    for statement in statements:
        if isinstance(statement, Next):
            yield statement.register, simplify(substitute(statement.value, now))
        elif simplify(substitute(statement.condition, now)):
            yield from _updates(statement.body, now)


def simulate(circuit, cycles):
    """The registers after each cycle, given each cycle's inputs by name."""
    signals = {signal.name: signal for signal in circuit.params}
    state = {reset.register: reset.value for reset in circuit.resets}
    for inputs in cycles:
        now = state | {signals[n]: IntImm(value, signals[n].ty) for n, value in inputs.items()}
        state = state | dict(_updates(circuit.body, now))
        yield {register.name: int(value) for register, value in state.items()}
