"""Constructors and `replace` convert or refuse at once, and so does the declaration of a node."""

import dataclasses
import enum
import inspect
import pickle
import subprocess
import sys
from typing import Literal

import numpy as np
import pytest

from irloom import ir
from irloom.ir import Node, node, structural_equal, structural_hash
from irloom.ir.data import Data
from irloom.ir.expr import Op
from irloom.ir.printer import expression, namespace
from irloom.parser import data, ignored
from irloom.script import DiagnosticError, parse
from irloom.script import relax as R
from irloom.script import tirx as T

FILL = """\
@T.prim_func
def fill(A: T.Buffer((4,), "float64")):
    for i in range(T.int64(4)):
        A[i] = 1.0
"""


class Colour(enum.Enum):
    RED = 1
    GREEN = 2


class Speed(enum.IntEnum):
    FAST = 1


class Access(enum.Flag):
    READ = 1
    WRITE = 2


@node("constructors.Holder")
class Holder(Node):
    value: object


@node("constructors.Wait")
class Wait(Node):
    seconds: float
    unit: Literal["wall", "cpu"] = "wall"
    colour: Colour = Colour.RED

    def __post_init__(self):
        if self.seconds < 0:
            raise ValueError("a wait cannot be negative")


@pytest.mark.parametrize("dtype", ["int64", T.int64, np.int64, np.dtype("int64")])
def test_a_dtype_may_be_given_by_any_of_its_names(dtype):
    assert structural_equal(ir.IntImm(3, dtype), T.int64(3))
    assert str(ir.Var("i", dtype) * 4) == "i * 4"
    assert ir.Var("i", dtype).ty is T.int64(3).ty


def test_an_annotation_may_be_given_as_a_type():
    assert ir.Buffer("A", T.Buffer((2, 3), "int8"))[1, 2].dtype == "int8"
    assert R.exp(ir.Var("x", R.Tensor((2,), "float32"))).ty.ndim == 1
    assert ir.Var("x", R.Tensor).ty.ndim == -1
    assert [ir.IntImm(value, "int8").value for value in (-128, 127)] == [-128, 127]
    assert ir.Var("p", "handle").dtype == "handle"


def test_a_number_takes_the_dtype_and_the_place_of_what_it_replaces():
    loop = parse(FILL).body
    shorter = loop.replace(extent=np.int8(2))
    assert structural_equal(shorter.extent, T.int64(2))
    assert shorter.extent.span == loop.extent.span
    store = loop.body.replace(value=0.1, indices=[3])
    assert structural_equal((store.value, store.indices), (T.float64(0.1), (T.int64(3),)))


def test_a_number_takes_the_dtype_of_the_field_that_it_goes_with():
    i, A = ir.Var("i", "int64"), ir.Buffer("A", T.Buffer((4,), "float16"))
    loop = ir.For(0, 4, i, [ir.BufferStore(A, [i], 1), ir.BufferStore(A, [0], 2)])
    assert (loop.min.dtype, loop.extent.dtype) == ("int64", "int64")
    assert [store.value.dtype for store in loop.body.seq] == ["float16", "float16"]
    assert ir.LT(1, i, "bool").a.dtype == "int64"
    assert ir.ShapeExpr([2]).values[0].dtype == "int64"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"extent": "n"}, "`extent` takes Expr, not a str"),
        ({"extent": 2.5}, "`extent` is int64, so it cannot be 2.5"),
        ({"extent": 1 << 70}, "does not fit in int64"),
        ({"extent": None}, "`extent` takes Expr, not `None`"),
        ({"loop_var": 1}, "`loop_var` takes Var, not an int"),
        ({"body": T.int32(1)}, "`body` takes Stmt, not an IntImm"),
        ({"kind": "paralel"}, "`kind` takes 'serial' or .*, not `'paralel'`"),
        ({"annotations": {"a": print}}, "cannot be an attribute"),
    ],
)
def test_replace_refuses_a_wrong_field_at_the_nodes_place(changes, message):
    loop = parse(FILL).body
    with pytest.raises(DiagnosticError, match=message) as caught:
        loop.replace(**changes)
    assert caught.value.diagnostics[0].span.line == 3


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ir.Var("i", "int33x"), "is not a dtype"),
        (lambda: ir.Var("i", T.int32(1)), "`ty` takes Type, not an IntImm"),
        (lambda: ir.Buffer("A", "float32"), "`ty` takes BufferType"),
        (lambda: ir.IntImm("int32", 1), "`value` takes int, not a str"),
        (lambda: ir.SeqStmt([ir.Evaluate(0), None]), "an item of `seq` takes Stmt"),
        (lambda: ir.IntImm(128, "int8"), "cannot have the type int8"),
        (lambda: ir.IntImm(-1, "uint64"), "cannot have the type uint64"),
        (lambda: ir.IntImm(1, "float32"), "cannot have the type float32"),
        (lambda: ir.FloatImm(1, "int32"), "cannot have the type int32"),
        (lambda: ir.Var("i", int), "not the class `int`"),
        (lambda: Wait(1, "gpu"), "`unit` takes 'wall' or 'cpu'"),
        (lambda: Wait(1, colour=1), "`colour` takes Colour"),
        (lambda: Holder(np.array([print])), "not an array of object"),
    ],
)
def test_a_constructor_refuses_a_wrong_field_every_time(make, message):
    for _ in range(2):
        with pytest.raises(DiagnosticError, match=message) as caught:
            make()
    assert caught.value.diagnostics[0].span.source_name.name == __file__


def test_an_unknown_field_is_named():
    with pytest.raises(TypeError, match="extnt"):
        parse(FILL).body.replace(extnt=2)


def test_a_helper_that_runs_during_a_parse_is_checked_too():
    def cell(A):
        return ir.TensorLoad(A, [1], "float64")

    function = parse(FILL.replace("1.0", "cell(A)"), {"cell": cell})
    assert "A[i] = A[1]" in function.script()


def test_the_place_may_follow_the_fields_that_a_node_was_released_with():
    place = parse(FILL).body
    assert ir.Var("i", "int32", place).span == ir.ExternFunc("f", place).span == place.span
    assert ir.ExternFunc("f", place, attrs={"a": 1}).replace(global_symbol="g").attrs["a"] == 1


def test_post_init_runs_for_constructors_and_copies():
    assert Wait(1).seconds == 1.0
    for make in (lambda: Wait(-1), lambda: Wait(1).replace(seconds=-1)):
        with pytest.raises(ValueError, match="negative"):
            make()


@pytest.mark.parametrize(
    ("value", "other"),
    [
        (Colour.RED, Colour.GREEN),
        (Speed.FAST, 1),
        (Access.READ | Access.WRITE, Access.READ),
        (np.arange(5000), np.where(np.arange(5000) == 2500, 0, np.arange(5000))),
        (np.zeros((2, 3), "float32"), np.zeros((3, 2), "float32")),
        (np.array([np.nan]), np.array([np.nan], "float32")),
        (np.array(1, ">i4"), np.array(2)),
    ],
    ids=str,
)
def test_enum_members_and_arrays_are_compared_hashed_and_stored(value, other, tmp_path):
    held = Holder(value)
    ir.save(held, tmp_path / "held")
    for copy in (Holder(value), pickle.loads(pickle.dumps(held)), ir.load(tmp_path / "held")):
        assert type(copy.value) is type(value)
        assert structural_equal(held, copy)
        assert structural_hash(held) == structural_hash(copy)
    assert not structural_equal(held, Holder(other))
    assert structural_hash(held) != structural_hash(Holder(other))


def test_an_array_in_a_node_cannot_change():
    table = np.arange(3)
    held = Holder(table)
    table[0] = 9
    assert held.value.tolist() == [0, 1, 2]
    assert held.replace().value is held.value
    with pytest.raises(ValueError, match="read-only"):
        held.value[0] = 9


@pytest.mark.parametrize(
    ("annotations", "members", "message"),
    [
        ({"tag": str}, {}, "rename the field `tag`"),
        ({"at": int}, {}, "rename the field `at`"),
        ({"a": int, "b": int}, {"a": 1}, "`b` of `Bad` needs a default"),
        ({"a": int}, {"a": data}, "a call of"),
        ({"a": int}, {"a": dataclasses.field(default=1)}, "a call of"),
        ({}, {"a": ignored()}, "`a` of `Bad` needs an annotation"),
    ],
)
def test_a_bad_declaration_is_refused(annotations, members, message):
    with pytest.raises(TypeError, match=message):
        node("constructors.Bad")(type("Bad", (Node,), {"__annotations__": annotations, **members}))


def test_a_misspelt_option_of_a_field_is_refused():
    with pytest.raises(TypeError, match="defualt"):
        data(defualt=1)


def test_a_constructor_is_compiled_on_first_use_and_shows_its_fields():
    @node("constructors.Late")
    class Late(Node):
        type: int
        self: str = ""

    assert not inspect.isfunction(vars(Late)["__new__"])
    assert list(inspect.signature(Late).parameters) == ["type", "self", "at"]
    assert Late(1).replace(self="x").self == "x"


def test_a_class_that_is_copied_by_value_still_makes_nodes():
    cloudpickle = pytest.importorskip("cloudpickle")

    @node("constructors.Travelling")
    class Travelling(Node):
        what: ir.Expr

    assert Travelling(1).what.value == 1
    program = "import pickle, sys\nprint(pickle.load(sys.stdin.buffer)(2).what.dtype)"
    sent = cloudpickle.dumps(Travelling)
    assert subprocess.check_output([sys.executable, "-P", "-c", program], input=sent).split() == [
        b"int32"
    ]


DECLARATIONS = {
    "node": '@node("registry.State")\nclass State(Node):\n    name: str',
    "data": 'class Unit(Data, tag="registry.Unit"):\n    pass',
    "operator": 'OP = Op("registry.op")',
    "language": 'namespace("registry", f"from {__name__} import registry")',
    "rule": "@expression(complex)\ndef rule(p, value):\n    return repr(value)",
}


@pytest.mark.parametrize("text", DECLARATIONS.values(), ids=DECLARATIONS)
def test_a_declaration_may_run_again_but_not_come_from_elsewhere(text, tmp_path):
    imports = [(each.__module__, each.__name__) for each in (Node, node, Data, Op, expression)]
    imports.append((namespace.__module__, "namespace"))
    head = "".join(f"from {module} import {name}\n" for module, name in imports)
    for name in ("first", "second"):
        (tmp_path / f"{name}.py").write_text(head + text)
    program = (
        "import importlib, runpy, first\nimportlib.reload(first)\n"
        "runpy.run_path(first.__file__, run_name='__main__')\nprint('again')\nimport second"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "again\n", done.stderr
    assert "cannot declare" in done.stderr
    assert "`first" in done.stderr


def test_a_second_class_cannot_take_a_tag_in_the_same_module():
    with pytest.raises(ValueError, match=r"`constructors\.Holder`, which .*Holder` has declared"):

        @node("constructors.Holder")
        class Other(Node):
            pass

    assert type(pickle.loads(pickle.dumps(Holder(1)))) is Holder
