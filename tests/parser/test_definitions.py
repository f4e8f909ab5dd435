"""The decorators and `parse`, and the places that their nodes get."""

import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from typing import TypeVar

import pytest

import irloom
from irloom.ir import IRModule, assert_structural_equal, structural_equal, walk
from irloom.script import DiagnosticError, parse
from irloom.script import ir as I
from irloom.script import relax as R
from irloom.script import tirx as T

TEXT = '@T.prim_func\ndef main(A: T.Buffer((4,), "int32")):\n    A[0] = 1\n'


def only_error(source, **options):
    with pytest.raises(DiagnosticError) as caught:
        parse(source, **options)
    (diagnostic,) = caught.value.diagnostics
    return diagnostic


def test_a_module_is_a_mapping_of_functions():
    alias = T.prim_func

    @I.ir_module()
    class Module:
        WIDTH = 3
        I.module_attrs({"owner": "tests"})

        @alias
        def main(A: T.Buffer((WIDTH,), "int32")):
            A[0] = Module.later(Module.WIDTH)

        @alias(private=True)
        def later(x: T.int32) -> T.int32:
            return x

    assert list(Module) == ["main", "later"] == list(dict(Module))
    assert Module.attrs == {"owner": "tests"}
    assert Module["main"].body.value.op in Module
    assert_structural_equal(parse(Module.script()), Module)


def test_a_module_has_what_its_class_body_really_made():
    shared = parse(TEXT)

    @I.ir_module
    class Module:
        ready = shared
        if sys.maxsize < 0:

            @T.prim_func
            def absent():
                pass

    assert dict(Module) == {"ready": shared}


def test_a_method_without_a_decorator_is_not_dropped():
    diagnostic = only_error("@I.ir_module\nclass M:\n    def main():\n        pass\n")
    assert (diagnostic.code, diagnostic.span.line) == ("bad-definition", 3)


def test_a_function_in_an_ordinary_class_parses_on_first_access():
    class Kernels:
        @T.prim_func
        def main(A: T.Buffer((4,), "int32")):
            A[0] = 1

    assert Kernels.main is Kernels().main
    assert_structural_equal(Kernels.main, parse(TEXT))


def test_an_annotation_is_evaluated_once():
    sizes = iter([4, 5])

    @T.prim_func
    def main(A: T.Buffer((next(sizes),), "int32")):
        A[0] = 1

    assert_structural_equal(main, parse(TEXT))
    assert main.params[0].ty.span.text == 'T.Buffer((next(sizes),), "int32")'


def test_parse_takes_a_path_a_function_and_a_class(tmp_path):
    def main(A: T.Buffer((4,), "int32")):
        A[0] = VALUE  # noqa: F821

    class Module:
        @T.prim_func
        def main(A: T.Buffer((4,), "int32")):
            A[0] = VALUE  # noqa: F821

    path = tmp_path / "kernel.py"
    path.write_text(TEXT)
    from_path = parse(path)
    assert from_path.span.source_name.name == str(path)
    assert_structural_equal(parse(main, {"VALUE": 1}), from_path)
    assert_structural_equal(parse(Module, {"VALUE": 1})["main"], from_path)
    assert isinstance(irloom.parse(Module, {"VALUE": 1}), IRModule)


def test_a_text_must_define_exactly_one_program():
    assert only_error("x = 1\n").code == "no-definition"
    assert only_error(TEXT + TEXT.replace("main", "other")).code == "several-definitions"
    assert only_error(TEXT + TEXT).code == "several-definitions"
    assert list(parse(f"{TEXT}@I.ir_module\nclass M:\n    entry = main\n")) == ["entry"]


def test_a_factory_in_text_is_run():
    body = TEXT.replace("\n", "\n    ").replace("= 1", "= value")
    assert_structural_equal(
        parse(f"def make(value):\n    {body}return main\nf = make(1)"), parse(TEXT)
    )


def test_verification_can_be_switched_off():
    text = "@T.prim_func{}\ndef main():\n    free = T.int32()\n    T.evaluate(free)\n"
    assert only_error(text.format("")).span.line == 4
    assert parse(text.format(""), check_well_formed=False).body.value.name == "free"
    assert parse(text.format("(check_well_formed=False)")).body.value.name == "free"


def test_symbolic_dimensions_have_three_spellings():
    n = TypeVar("n")
    m = irloom.dims()

    @T.prim_func(private=True)
    def by_type_var(A: T.Buffer((n, "n * 2"))):
        A[n - 1, 0] = 0.0

    @T.prim_func(private=True)
    def by_dims(A: T.Buffer((m, m * 2))):
        A[m - 1, 0] = 0.0

    assert_structural_equal(by_type_var, by_dims)


def test_a_quoted_dimension_can_be_a_later_parameter():
    function = parse('@T.prim_func\ndef f(A: T.Buffer(("n + 1",)), n: T.int64):\n    pass\n')
    assert function.params[0].shape[0].a is function.params[1]


@pytest.mark.parametrize(
    ("written", "text"), [('"n"', "n"), ('r"n"', 'r"n"'), ('"\\x6e"', '"\\x6e"')]
)
def test_a_quoted_name_is_placed_inside_its_quotes_if_it_stands_there_plainly(written, text):
    function = parse(f"@T.prim_func\ndef f(A: T.Buffer((2, {written}))):\n    pass\n")
    assert function.params[0].shape[1].span.text == text


def test_a_languages_name_can_be_rebound_in_a_body():
    body = "    A[0] = T.abs(n)\n    T = other\n    A[1] = T.abs(n)\n"
    other = SimpleNamespace(abs=lambda value: 7)
    text = f'@T.prim_func\ndef f(A: T.Buffer((2,), "int32"), n: T.int32):\n{body}'
    assert parse(text, {"other": other}, trusted=True).body.seq[1].value.value == 7


def test_a_quoted_dimension_can_have_the_name_of_a_namespace():
    function = parse(
        '@T.prim_func\ndef f(A: T.Buffer(("T",)), B: T.Buffer(("T",))):\n    T.evaluate(1)\n'
    )
    assert function.params[0].shape[0] is function.params[1].shape[0]


def test_specializing_tells_equal_constants_of_different_types_apart():
    @T.jit
    def fill(A: T.Buffer((1,), "float32"), B: T.Optional(T.Buffer((1,))), *, K: T.constexpr = 2):
        A[0] = A[0] * K
        if B is not None:
            B[0] = T.cast(K, "float32") if isinstance(K, float) else 0.0

    variants = [fill.specialize(K=value) for value in (1, 1.0, True, 0.0, -0.0)]
    assert len({id(variant) for variant in variants}) == 5
    assert not structural_equal(variants[0], variants[1])
    assert fill.specialize(K=2) is fill.specialize()
    assert len(fill.specialize(B=None).params) == 1
    with pytest.raises(DiagnosticError, match="did you mean `B`"):
        fill.specialize(B_=None)


def test_a_constant_can_size_a_buffer_in_text():
    text = (
        "@T.jit\ndef f(A: T.Buffer((N,)), *, N: T.constexpr):\n    pass\nmain = f.specialize(N=3)"
    )
    assert parse(text).params[0].shape[0].value == 3


def test_a_node_is_placed_at_its_own_text(kernel):
    function = kernel("for i in range(4):\n    F[i] = T.exp(F[i] * 2.0) + A[i]  # größe")
    texts = {type(node).__name__: node.span.text for node in walk(function.body.body.value)}
    assert texts["Mul"] == "F[i] * 2.0"
    assert texts["Call"] == "T.exp(F[i] * 2.0)"
    assert texts["Cast"] == "T.exp(F[i] * 2.0) + A[i]"
    assert (texts["Var"], texts["Buffer"][:2]) == ("i", "A:")


def test_each_elif_is_placed_at_its_own_line(kernel):
    function = kernel("if n > 0:\n    A[0] = 1\nelif n < 0:\n    A[0] = 2")
    assert (function.body.span.line, function.body.else_case.span.line) == (3, 5)


def test_a_node_from_an_inline_function_knows_the_calls_that_expanded_it(kernel):
    body = "@T.inline\ndef inner():\n    A[0] = 1\n@T.inline\ndef outer():\n    inner()\nouter()"
    span = kernel(body).body.span
    assert [place.text for place in (span, *span.callers)] == ["A[0] = 1", "inner()", "outer()"]


def test_a_node_from_a_python_helper_is_placed_at_the_call(kernel):
    function = kernel("A[0] = double(n)", {"double": lambda x: x + x})
    assert function.body.value.span.text == "double(n)"


def test_a_node_made_outside_a_parse_is_placed_at_its_python_caller():
    assert (T.int32() + 1).span.text == "T.int32() + 1"


def test_spans_can_be_left_out_but_errors_keep_their_place():
    assert {node.span for node in walk(parse(TEXT, track_span=False))} == {None}
    assert only_error(TEXT.replace("= 1", "= nope"), track_span=False).span.text == "nope"


def test_threads_parse_at_once_without_mixing_their_programs():
    def parse_one(k):
        body = "".join(f"    A[{j % 4}] = {k}\n" for j in range(40))
        function = parse(TEXT + body, filename=f"thread{k}")
        names = {node.span.source_name.name for node in walk(function)}
        return names, {store.value.value for store in function.body.seq[1:]}

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            results = list(pool.map(parse_one, range(64)))
    finally:
        sys.setswitchinterval(interval)
    assert results == [({f"thread{k}"}, {k}) for k in range(64)]


def test_a_signature_in_text_sees_a_class_constant_as_it_was_then():
    member = "    N = {0}\n    @T.prim_func\n    def {1}(A: T.Buffer((N,))):\n        pass\n"
    module = parse("@I.ir_module\nclass M:\n" + member.format(2, "T_") + member.format(3, "T"))
    assert [function.params[0].shape[0].value for function in module.values()] == [2, 3]


def test_a_kernel_that_a_helper_defines_meanwhile_has_its_own_dimensions(kernel):
    made = []

    def helper():
        @T.prim_func
        def inner(A: T.Buffer(("size",))):
            pass

        made.append(inner)

    kernel("size = T.meta_var(7)\nhelper()", {"helper": helper})
    assert made[0].params[0].shape[0].name == "size"


def test_a_function_with_no_decorator_is_relax_only_if_an_annotation_is_one_of_relaxs():
    def vector(length):
        return T.Buffer((length,), "int32")

    vector.__module__ = "models.relaxation"

    def kernel(A: "vector(4)"):
        A[0] = 1

    def called(x: R.Tensor((2,), "float32")):
        return x

    def bare(x: R.Tensor):
        return x

    def quoted(x: "R.Shape([2])"):
        return x

    def waiting(x: R.Shape([2])):
        return x

    assert type(parse(kernel)).tag == "tirx.PrimFunc"
    assert {type(parse(f)).tag for f in (called, bare, quoted, waiting)} == {"relax.Function"}
