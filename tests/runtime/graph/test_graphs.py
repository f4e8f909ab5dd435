"""Running Relax functions, and binding weights to them."""

import pickle
import re
import tracemalloc

import numpy as np
import pytest

from irloom.ir.expr import OPS
from irloom.ir.relax.op import RelaxOp
from irloom.runtime import build
from irloom.runtime.graph.structural import MEANINGS
from irloom.script import DiagnosticError, parse
from irloom.script import relax as R  # noqa: F401  (declares the operators)

VECTOR = 'R.Tensor((2,), "float32")'


def function(params, *lines, pure=True, **options):
    body = "".join(f"\n    {line}" for line in lines)
    return build(parse(f"@R.function(pure={pure})\ndef main({params}):{body}"), "python", **options)


def floats(*values):
    return np.array(values, "float32")


MIXED = """
@I.ir_module
class Module:
    @T.prim_func(private=True)
    def pick(x: T.handle, At: T.Buffer((2,), "int32"), Out: T.Buffer((2,))):
        n = T.int64()
        X = T.match_buffer(x, (n,))
        for i in range(2):
            Out[i] = X[At[i]]

    @T.prim_func(private=True)
    def double(X: T.Buffer((2,))):
        for i in range(2):
            X[i] *= 2

    @R.function
    def main(x: R.Tensor(("n",), "float32"), at: R.Tensor((2,), "int32")):
        y = R.call_tir(Module.pick, (x, at), R.Tensor((2,), "float32"))
        return y

    @R.function
    def twice():
        y = R.call_tir_inplace(Module.double, (R.const([1.0, 2.0]),), 0, R.Tensor((2,), "float32"))
        return y
"""


def test_only_distributed_and_virtual_machine_operators_have_no_meaning():
    operators = [op for op in OPS.values() if isinstance(op, RelaxOp)]
    missing = {op.name for op in operators if op.run is None and op not in MEANINGS}
    assert {name for name in missing if not name.startswith(("relax.ccl.", "relax.dist."))} == {
        "relax.call_builtin_with_ctx"
    }
    with pytest.raises(DiagnosticError, match=r"`R\.ccl\.allreduce` cannot run") as caught:
        function(f"x: {VECTOR}", "y = R.ccl.allreduce(x)", "return y")
    assert caught.value.diagnostics[0].span.line == 3


def test_a_kernel_gets_contiguous_inputs_and_its_error_shows_the_binding(make):
    main, strided = make(MIXED)["main"], np.arange(6, dtype="float32")[::2]
    assert main(strided, at=np.array([2, 1], "int32")).tolist() == [4, 2]
    with pytest.raises(IndexError, match=r"X\[At\[i\]\]") as caught:
        main(strided, np.array([3, 1], "int32"))
    assert "y = R.call_tir(Module.pick" in pickle.loads(pickle.dumps(caught.value)).__notes__[0]


def test_constants_are_changed_neither_in_place_nor_through_a_result(make):
    twice = make(MIXED)["twice"]
    assert [twice().tolist(), twice().tolist()] == [[2, 4]] * 2
    constant = function("", "return (R.const([1, 2]),)")
    constant()[0][:] = 9
    assert constant()[0].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("x", "y", "kind", "message"),
    [
        (floats(1), floats(1, 2, 3), ValueError, r"axis 0 must have extent `n \* 2`, which is 2"),
        (floats([1]), floats(1, 2), ValueError, "`x` must have rank 1"),
        (np.ones(1), floats(1, 2), TypeError, "`x` must hold float32, not float64"),
        ([1.0], floats(1, 2), TypeError, "not a list"),
    ],
)
def test_parameters_are_checked_with_their_symbolic_dimensions(x, y, kind, message):
    params = 'x: R.Tensor(("n",), "float32"), y: R.Tensor(("n * 2",), "float32")'
    main = function(params, "n = T.int64()", "return R.shape([n * 3 + 1])")
    assert main(floats(1), floats(1, 2)) == (4,)
    with pytest.raises(kind, match=message):
        main(x, y)


def test_match_cast_defines_dimensions_and_fails_at_its_binding():
    main = function(
        'x: R.Tensor(dtype="float32")',
        "n = T.int64()",
        'y = R.match_cast(x, R.Tensor((n, n), "float32"))',
        "return R.reshape(y, (n * n,))",
    )
    assert main(np.eye(2, dtype="float32")).tolist() == [1, 0, 0, 1]
    with pytest.raises(ValueError, match="must have extent `n`, which is 2") as caught:
        main(np.ones((2, 3), "float32"))
    assert caught.value.span.line == 4


def test_an_operator_fails_at_its_call():
    main = function(f'x: {VECTOR}, at: R.Tensor((1,), "int64")', "return R.take(x, at)")
    with pytest.raises(IndexError, match=r"`R\.take`") as caught:
        main(floats(1, 2), np.array([5]))
    assert caught.value.span.text == "R.take(x, at)"


def test_recursion_is_not_limited_by_pythons_stack():
    scalar = 'R.Tensor((), "int32")'
    module = parse(f"""
@I.ir_module
class Module:
    @R.function
    def main(n: {scalar}) -> {scalar}:
        if R.greater(n, R.const(0)):
            total = R.add(n, Module.main(R.subtract(n, R.const(1))))
        else:
            total = n
        return total
""")
    assert build(module, "python")(2000) == 2000 * 2001 // 2


def test_a_local_function_captures_its_variables_and_can_be_returned():
    main = function(
        f"x: {VECTOR}",
        "y = R.add(x, x)",
        "@R.function",
        f"def shifted(z: {VECTOR}) -> {VECTOR}:",
        "    return R.add(y, z)",
        "return (shifted(x), shifted)",
    )
    result, shifted = main(floats(1, 2))
    assert (result.tolist(), shifted(floats(5, 5)).tolist()) == ([3, 6], [7, 9])


def test_a_closure_fixes_the_last_arguments():
    module = parse(f"""
@I.ir_module
class Module:
    @R.function(private=True)
    def minus(a: {VECTOR}, b: {VECTOR}):
        return R.subtract(a, b)
    @R.function
    def main(x: {VECTOR}, y: {VECTOR}):
        closure = R.make_closure(Module.minus, (x,))
        return R.invoke_pure_closure(closure, (y,), ty_args={VECTOR})
""")
    assert build(module, "python")(floats(1, 1), floats(5, 7)).tolist() == [4, 6]


def test_externs_are_only_those_supplied_and_their_results_are_checked():
    lines = (
        f'y = R.call_dps_packed("negate", (x,), {VECTOR})',
        f'return R.call_pure_packed("finish", y, ty_args={VECTOR})',
    )
    with pytest.raises(DiagnosticError, match="extern `negate`"):
        function(f"x: {VECTOR}", *lines)
    main = function(f"x: {VECTOR}", *lines, externs={"negate": np.negative, "finish": np.unique})
    assert main(floats(1, 2)).tolist() == [-2, -1]
    with pytest.raises(ValueError, match=r"has shape \(1,\), but axis 0 must have extent 2"):
        main(floats(1, 1))


def test_print_and_assert_treat_their_format_as_text(capsys):
    main = function(
        f'x: {VECTOR}, ok: R.Tensor((), "bool")',
        'R.print(x, format="{0.__class__} {}")',
        'R.assert_op(ok, [x], format="bad: {}")',
        "return x",
        pure=False,
    )
    main(floats(1, 2), True)
    assert capsys.readouterr().out == "{0.__class__} [1. 2.]\n"
    with pytest.raises(AssertionError, match=r"bad: \[1\. 2\.\]"):
        main(floats(1, 2), False)


def test_tensors_in_explicit_storage_stay_inside_it():
    main = function(
        'offset: R.Prim("int64")',
        'storage = R.memory.alloc_storage(R.shape([16]), 0, "global", "uint8")',
        'return R.memory.alloc_tensor(storage, offset, R.shape([3]), "int32")',
    )
    assert main(4).tolist() == [0, 0, 0]
    with pytest.raises(IndexError, match="bytes 8 to 20"):
        main(8)


def test_a_tensor_is_freed_after_its_last_use():
    main = function('x: R.Tensor((100_000,), "float32")', *["x = R.add(x, x)"] * 100, "return x")
    values = np.zeros(100_000, "float32")
    tracemalloc.start()
    main(values)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5 * values.nbytes


PYTHON = f"""
@I.ir_module
class Module:
    @I.pyfunc
    def flip(self, x):
        return x[::-1]
    @R.function(pure=False)
    def main(x: {VECTOR}):
        return R.call_py_func("flip", x, out_ty={VECTOR})
"""


def test_python_that_is_only_text_runs_only_if_it_is_trusted():
    with pytest.raises(DiagnosticError, match="trusted=True"):
        build(parse(PYTHON), "python")
    for built in (build(parse(PYTHON), trusted=True), build(parse(PYTHON, trusted=True))):
        assert built(floats(1, 2)).tolist() == built["flip"](floats(1, 2)).tolist() == [2, 1]


@pytest.fixture
def layer():
    weights = 'fc_weight: R.Tensor(("n", 2), "float32"), fc_bias: R.Tensor(("n",), "float32")'
    return function(f"x: {VECTOR}, {weights}", "return (R.linear(x, fc_weight, fc_bias), fc_bias)")


WEIGHT, BIAS = floats([1, 0], [1, 1], [0, 2]), floats(0, 10, 20)


@pytest.mark.parametrize(
    "weights",
    [
        {"fc.weight": np.asfortranarray(WEIGHT), "fc.bias": BIAS, "epoch": 3},
        {"fc": {"weight": WEIGHT, "bias": BIAS, "training": False}},
        {"fc_weight": WEIGHT, "fc_bias": BIAS},
    ],
)
def test_weights_bind_by_dotted_nested_or_plain_name(layer, weights):
    bound = layer["main"].bind(weights)
    bound(floats(1, 2))[1][:] = 0
    assert pickle.loads(pickle.dumps(bound))(x=floats(1, 2))[0].tolist() == [1, 13, 24]


@pytest.mark.parametrize(
    ("bias", "message"),
    [
        ({"fc.bais": BIAS}, "no weight for `fc_bias`.*did you mean `fc_bais`"),
        ({"fc.bias": BIAS[:2]}, r"`fc.bias` has shape \(2,\), .* `n`, which is 3"),
        ({"fc.bias": BIAS.astype("float64")}, "must hold float32"),
        ({"fc.bias": BIAS, "fc_bias": BIAS}, "could be any of 'fc.bias', 'fc_bias'"),
    ],
)
def test_a_bad_weight_is_reported_at_its_parameter(layer, bias, message):
    with pytest.raises(DiagnosticError, match=f"(?s){message}") as caught:
        layer.bind({"fc.weight": WEIGHT, **bias})
    assert [problem.span.text[:7] for problem in caught.value.diagnostics] == ["fc_bias"]


@pytest.mark.parametrize("arguments", ["x, x", "(x, x)", "[x, x]"])
def test_a_python_function_gets_listed_arguments_one_by_one(arguments):
    line = f'return R.call_py_func("add", {arguments}, out_ty={VECTOR})'
    built = function(f"x: {VECTOR}", line, externs={"add": lambda a, b: a + b})
    assert built(floats(1, 2)).tolist() == [2, 4]


@pytest.mark.parametrize("size", [0, 2])
def test_a_condition_without_exactly_one_element_is_an_error_at_its_line(size):
    built = function("c: R.Tensor", "if c:", "    r = c", "else:", "    r = c", "return r")
    with pytest.raises(ValueError, match="one element") as caught:
        built(np.zeros(size, bool))
    assert caught.value.span.line == 3


@pytest.mark.parametrize(
    ("extent", "kind"), [(2**40, MemoryError), (2**63, OverflowError), (0.5, TypeError)]
)
def test_an_impossible_shape_is_an_error_at_its_line(extent, kind):
    built = function("s: R.Shape(ndim=2)", 'return R.zeros(s, "float32")')
    with pytest.raises(kind, match=r"<str>:[23]"):
        built((extent, extent))


@pytest.mark.parametrize("dtype", ["O", "U2", "datetime64[s]", "f4,f4"])
def test_a_tensor_of_unknown_dtype_must_still_hold_numbers(dtype):
    with pytest.raises(TypeError, match="must hold numbers"):
        function("x: R.Tensor", "return R.add(x, x)")(np.zeros(2, dtype))


@pytest.mark.parametrize("prefix", ["state.model", "state.model."])
def test_a_prefix_selects_weights_and_is_suggested(layer, prefix):
    weights = {"state": {"model.fc.weight": WEIGHT, "model.fc.bias": BIAS}}
    with pytest.raises(DiagnosticError, match=r"pass `prefix='state\.model\.'`"):
        layer.bind(weights)
    weights |= {"fc.bias": -BIAS, "state.model2.fc.bias": -BIAS}
    assert layer.bind(weights, prefix=prefix)(floats(1, 2))[0].tolist() == [1, 13, 24]


def test_weights_are_cast_on_request_unless_a_value_would_be_lost(layer):
    weights = {"fc.weight": WEIGHT.astype("float16"), "fc.bias": BIAS.astype("int64")}
    with pytest.raises(DiagnosticError, match="cast=True"):
        layer.bind(weights)
    assert layer.bind(weights, cast=True)(floats(1, 2))[0].tolist() == [1, 13, 24]
    with pytest.raises(DiagnosticError, match=r"holds 1e\+60, which float32 cannot hold"):
        layer.bind(weights | {"fc.bias": np.array([0, 1e60, 0])}, cast=True)
    small = function('w: R.Tensor((1,), "int8")', "return w")
    for value in (300, 0.5):
        with pytest.raises(DiagnosticError, match=f"holds {value}, which int8"):
            small.bind({"w": np.array([value])}, cast=True)


PACKED = f'x: {VECTOR}, params: R.Tuple(R.Tensor((3, 2), "float32"), R.Tensor((3,), "float32"))'


@pytest.mark.parametrize(
    "weights",
    [
        {"params.0": WEIGHT, "params.1": BIAS},
        {"params_0": WEIGHT, "params_1": BIAS.astype("float64")},
        {"params": {0: WEIGHT, "1": BIAS}},
        {"params": (WEIGHT.astype("float16"), BIAS)},
    ],
)
def test_a_tuple_parameter_is_filled_member_by_member(weights):
    packed = function(PACKED, "return R.linear(x, params[0], params[1])")
    assert packed.bind(weights, cast=True)(floats(1, 2)).tolist() == [1, 13, 24]


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"params.0": WEIGHT}, r"no weight for `params\.1`"),
        ({"params.0": WEIGHT, "params.1": WEIGHT}, r"`params\.1` must have rank 1"),
        ({"params": [WEIGHT]}, "not a list of 1"),
    ],
)
def test_a_bad_member_of_a_tuple_is_named(weights, message):
    with pytest.raises(DiagnosticError, match=message):
        function(PACKED, "return x").bind(weights)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(100.0, "float4_e2m1fn"), (-np.inf, "float8_e4m3fn"), (2049, "float16"), (-1, "uint64")],
)
def test_a_cast_neither_saturates_nor_rounds_an_integer(value, dtype):
    main = function(f'w: R.Tensor((), "{dtype}")', "return w")
    with pytest.raises(DiagnosticError, match="cannot hold"):
        main.bind({"w": np.array(value)}, cast=True)
    assert main.bind({"w": np.float64(2)}, cast=True)() == 2


def test_shared_and_cyclic_containers_of_weights_are_followed(layer):
    shared = {"fc": {"weight": WEIGHT, "bias": BIAS}}
    cyclic = {"x": 0} | dict.fromkeys(range(1000))
    cyclic["self"] = cyclic
    for prefix in ("model", "ema", "tied.0", "tied.1"):
        weights = {"model": shared, "ema": shared, "tied": [shared] * 2, "other": cyclic}
        assert layer.bind(weights, prefix=prefix)(floats(1, 2))[0].tolist() == [1, 13, 24]
    assert layer.bind(shared | {"other": cyclic})(floats(1, 2))[0].tolist() == [1, 13, 24]


def incrementing(params, *lines):
    """`INCREMENT(x)` adds 1 to `x` in place."""
    call = rf'R.call_inplace_packed("increment", \1, inplace_indices=0, ty_args={VECTOR})'
    lines = [re.sub(r"INCREMENT\((.*)\)", call, line) for line in lines]
    return function(params, *lines, externs={"increment": lambda x: np.add(x, 1, out=x)})


def test_strided_arguments_that_overlap_lose_no_update():
    params = f"a: {VECTOR}, b: {VECTOR}"
    main = incrementing(params, "c = INCREMENT(a)", "d = INCREMENT(b)", "return d")
    whole = np.zeros(4, "float32")
    main(whole[::2], whole[::2])
    main(whole[::2], whole[1::2])
    assert whole.tolist() == [3, 1, 3, 1]
    with pytest.raises(ValueError, match="overlaps another"):
        main(whole[::2], whole[:2])


def test_a_bound_cache_is_updated_through_a_tuple_and_another_name():
    params = f"w: R.Tuple({VECTOR}, {VECTOR})"
    main = incrementing(params, "t = w", "c = t[1]", "d = INCREMENT(c)", "return w[0]")
    weight, cache = np.ones(2), floats(0, 0)
    main.bind({"w": [weight, cache]}, cast=True)()
    assert cache.tolist() == [1, 1]
    main.bind({"w": [cache, floats(0, 0)]})()[:] = 9
    assert cache.tolist() == [1, 1]


def test_later_calls_make_the_same_checks_as_the_first(make):
    function = make("""
        @R.function
        def main(x: R.Tensor((2, 2), "float32"), y: R.Tensor((2, 2), "float32")):
            return R.permute_dims(x / y)
    """)
    x, zeros = np.array([[1, -1], [1, 1]], "float32"), np.zeros((2, 4), "float32")[:, ::2]
    for _ in range(3):
        with np.errstate(all="raise"):
            result = function(x, y=zeros)
        assert result.tolist() == [[np.inf, np.inf], [-np.inf, np.inf]] and result.flags.carray
        with pytest.raises(TypeError, match="`y` must hold float32, not float64"):
            function(x, zeros.astype("float64"))
        with pytest.raises(ValueError, match=r"`x` has shape \(1, 2\)"):
            function(x[:1], zeros)
        with pytest.raises(TypeError, match="takes 2 arguments"):
            function(x)
