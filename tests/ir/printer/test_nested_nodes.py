"""A language's node prints as its constructor also where it is the field of another."""

from irloom.ir import Node, node, structural_equal
from irloom.parser import Structured, definition, ignored, register_language
from irloom.script import parse


@node("gates.Circuit")
class Circuit(Node):
    params: tuple = definition()
    body: tuple
    name: str = ignored()


@node("gates.Flip")
class Flip(Node):
    wire: int


@node("gates.Controlled")
class Controlled(Node):
    wire: int
    gate: Node


class Circuits(Structured):
    language = "a circuit"
    function = Circuit


gates = register_language("gates", circuit=Circuits)


def test_a_node_inside_a_statement_round_trips():
    @gates.circuit
    def toffoli():
        gates.Controlled(0, gates.Controlled(1, gates.Flip(2)))

    assert "gates.Flip(wire=2)" in toffoli.script()
    assert structural_equal(parse(toffoli.script()), toffoli)
