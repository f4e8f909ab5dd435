"""A hardware language of classes, built on irloom's public names alone."""

import numpy as np

from irloom import parser
from irloom.ir import Expr, KernelBuilder, Node, Var, node, placed_at, substitute
from irloom.parser import NOTHING, definition, error, ignored
from irloom.runtime import build
from irloom.script import tirx as T


@node("hw.Circuit")
class Circuit(Node):
    """`resets` has a value for each register. The other `params` are inputs."""

    params: tuple = definition()
    body: tuple
    resets: tuple = ()
    name: str = ignored(default="circuit")

    def lower(self):
        k = KernelBuilder(self.name)
        following = k.buffer("following", (len(self.resets),), "int64")
        now = {signal: k.scalar(signal.name, signal.ty) for signal in self.params}
        slots = {reset.register: slot for slot, reset in enumerate(self.resets)}
        for update in self.body:
            with placed_at(update), k.if_(substitute(update.when, now)):
                k.store(following, slots[update.register], substitute(update.value, now))
        return k.finish()


@node("hw.Next")
class Next(Node):
    """If `when` holds, `register` has `value` from the next cycle on. The last one wins."""

    register: Var
    value: Expr
    when: Expr


class Hardware(parser.Structured):
    language = "a circuit"
    function = Circuit
    option_names = ()

    def define_class(self, cls):
        self.signals, self.resets, body = {}, {}, []
        for field in cls.fields:
            with field:  # An error here is recorded at the field, and the next one is still read.
                signal = self.signals[field.name] = self.parameter(field.name, field.type)
                if field.value is not NOTHING:
                    self.resets[field.name] = self.update(signal, field.value)
        for method in cls.methods:
            with method:
                body += method.parse(self=parser.Members(cls.name, self.signals)).body
        signals, resets = tuple(self.signals.values()), tuple(self.resets.values())
        return Circuit(signals, tuple(body), resets, cls.name)

    def update(self, signal, value):
        if not isinstance(value, Expr | int):
            raise error("bad-value", f"`{signal.name}` needs an integer").about(value)
        return Next(signal, T.cast(value, signal.ty), True)

    def bind(self, name, value, previous):
        circuit = self.enclosing
        if previous is None or circuit.signals.get(name) is not previous:
            return value
        if name not in circuit.resets:
            problem = error("not-a-register", f"`{name}` is an input")
            raise problem.note("give it a reset value here", at=previous)
        self.emit(self.update(previous, value))
        return previous

    def if_(self, branches):
        untaken = True
        for condition, body in branches:
            taken = untaken & (True if condition is None else condition != 0)
            for update in self.block(body):
                self.emit(update.replace(when=taken & update.when))
            untaken = untaken & ~taken


hw = parser.register_language("hw", circuit=Hardware)


def simulate(circuit, cycles):
    """The registers after each cycle, given each cycle's inputs by name."""
    tick = build(circuit)
    state = {reset.register.name: int(reset.value) for reset in circuit.resets}
    for inputs in cycles:
        following = np.array(list(state.values()), "int64")
        tick(following, **state, **inputs)
        yield (state := dict(zip(state, following.tolist(), strict=True)))
