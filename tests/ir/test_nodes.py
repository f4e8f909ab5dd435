"""Walking, rewriting, comparing and hashing follow from a node's declaration."""

import os
import subprocess
import sys

import pytest

from irloom.ir import (
    FloatImm,
    IntImm,
    Node,
    Var,
    assert_structural_equal,
    node,
    rewrite,
    structural_equal,
    structural_hash,
    walk,
)
from irloom.script import DiagnosticError, parse
from irloom.script import tirx as T

TEXT = """\
@T.prim_func
def main(A: T.Buffer(("n",), "float32"), k: T.int32):
    T.func_attr({"a": 1, "b": [2.5, "x"]})
    for i in range(n):
        for j in range(n):
            A[i] = A[j] + 1.0
"""


@node("tests.Branch")
class Branch(Node):
    label: str
    children: tuple = ()

    def replace(self, **changes):
        return super().replace(**changes)


def test_a_node_is_immutable_and_slotted():
    leaf = Branch("leaf")
    with pytest.raises(AttributeError, match="immutable"):
        leaf.label = "other"
    with pytest.raises(TypeError, match="immutable"):
        parse(TEXT).attrs["a"] = 2
    assert not hasattr(leaf, "__dict__")
    assert (leaf.replace(label="new").label, leaf.replace().span) == ("new", leaf.span)


def test_walk_goes_in_field_order_and_yields_a_shared_node_once():
    shared = Branch("shared")
    root = Branch("root", (Branch("left", (shared,)), Branch("right", (shared,))))
    assert [item.label for item in walk(root)] == ["root", "left", "shared", "right"]


def test_rewrite_reuses_what_is_unchanged_and_keeps_places():
    function = parse(TEXT)
    changed = rewrite(function, lambda n: T.float32(2) if type(n) is FloatImm else None)
    assert_structural_equal(changed, parse(TEXT.replace("1.0", "2.0")))
    assert changed.params[0] is function.params[0]
    assert changed.body.body.body.value.b.span == function.body.body.body.value.b.span
    assert rewrite(function, lambda n: None) is function


def test_rewriting_a_variable_replaces_its_definition_and_all_its_uses():
    renamed = rewrite(parse(TEXT), lambda n: n.replace(name="m") if type(n) is Var else None)
    assert_structural_equal(renamed, parse(TEXT))


def test_a_chain_of_any_depth_is_handled_without_recursion():
    def chain():
        tip = Branch("tip")
        for _ in range(5000):
            tip = Branch("link", (tip,))
        return tip

    assert structural_equal(chain(), rewrite(chain(), lambda n: n.replace()))
    assert structural_hash(chain()) == structural_hash(chain())


def test_sharing_does_not_cost_exponential_time():
    def doubled():
        value = T.int32()
        for _ in range(100):
            value = value + value
        return value

    assert structural_equal(doubled(), doubled(), map_free_vars=True)
    assert structural_hash(doubled()) == structural_hash(doubled())


@pytest.mark.parametrize(
    ("old", "new", "equal"),
    [
        ("k:", "count:", True),
        ('"a": 1, "b": [2.5, "x"]', '"b": (2.5, "x"), "a": 1', True),
        ("A[j]", "A[i]", False),
        ("A[j]", "A[k]", False),
        ("1.0", "1.5", False),
        ('"a": 1', '"a": True', False),
        ('"a": 1', '"a": 1.0', False),
        ("2.5", "2.5, 3", False),
        ("def main", "def other", False),
        ('"float32"', '"float64"', False),
    ],
)
def test_equality_and_the_hash_ignore_only_names_and_layout(old, new, equal):
    left, right = parse(TEXT), parse("\n\n" + TEXT.replace(old, new))
    assert structural_equal(left, right) == structural_equal(right, left) == equal
    assert (structural_hash(left) == structural_hash(right)) == equal


def test_nan_equals_itself_and_the_zeros_differ():
    assert structural_equal(T.float32("nan"), T.float32("nan"))
    assert not structural_equal(T.float32(0.0), T.float32(-0.0))


def test_free_variables_are_distinct_unless_they_are_mapped():
    a, b = T.int32(), T.int32()
    assert structural_equal(a + 1, a + 1)
    assert not structural_equal(a + 1, b + 1)
    assert structural_equal(a + 1, b + 1, map_free_vars=True)
    assert not structural_equal(a + a, a + b, map_free_vars=True)


def test_functions_of_a_module_may_share_a_dimension_on_one_side_only():
    text = "@I.ir_module\nclass M:\n" + "".join(
        f"    @T.prim_func\n    def {name}(A: T.Buffer((n,))):\n        pass\n" for name in "fg"
    )
    shared, separate = parse(text, {"n": T.int64()}), parse(f"n = TypeVar('n')\n{text}")
    assert structural_equal(shared, separate)
    assert structural_hash(shared) == structural_hash(separate)


def test_a_difference_is_shown_with_its_place_on_each_side():
    other = parse("\n" + TEXT.replace("A[j]", "A[i]"), filename="new.py")
    with pytest.raises(AssertionError) as caught:
        assert_structural_equal(parse(TEXT, filename="old.py"), other)
    for part in ("`j` and `i` are different", "value.a.indices[0]", "old.py:6:20", "new.py:7:20"):
        assert part in str(caught.value)


def test_the_hash_is_the_same_in_another_process():
    program = f"import irloom, irloom.ir\nprint(irloom.ir.structural_hash(irloom.parse({TEXT!r})))"
    environment = {**os.environ, "PYTHONHASHSEED": "7"}
    output = subprocess.check_output([sys.executable, "-P", "-c", program], env=environment)
    assert int(output) == structural_hash(parse(TEXT))


def test_the_truth_of_an_undecided_comparison_is_an_error():
    with pytest.raises(DiagnosticError, match="known only at run time"):
        bool(T.int32() == 1)
    assert T.int32(2) > 1
    assert isinstance(T.int32(2) > 1, IntImm)


def test_a_span_keeps_its_text_after_the_file_changes(tmp_path):
    path = tmp_path / "kernel.py"
    path.write_text(TEXT)
    function = parse(path)
    path.write_text("")
    assert function.body.body.span.text == "for j in range(n):\n            A[i] = A[j] + 1.0"
