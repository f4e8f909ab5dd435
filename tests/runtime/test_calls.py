"""Building, and calling what was built: good arguments, bad ones and failures at run time."""

import array
import bdb
import pickle
import sys
import traceback
import types
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

from irloom.runtime import build
from irloom.script import DiagnosticError, parse
from irloom.script import tirx as T

ADD = """
def add(A: T.Buffer(("n",), "float32"), B: T.Buffer(("n",), "float32"), C: T.Buffer(("n",))):
    n = T.int32()
    {}
    for i in range(n):
        C[i] = A[i] + B[i]
"""
PAIR = """
@I.ir_module
class Pair:
    @T.prim_func
    def one() -> T.int32:
        return 1
    @T.prim_func(private={})
    def two() -> T.int32:
        return 2
"""


def ones(*shape, dtype="float32"):
    return np.ones(shape, dtype)


def frozen(values):
    values.flags.writeable = False
    return values


@T.prim_func
def gather(A: T.Buffer((2, 3), "int32"), At: T.Buffer((2,), "int32")):
    for i in range(2):
        At[i] = 1 + A[i, At[i]]


def test_a_lone_function_answers_to_its_name_and_to_main_and_is_callable(make):
    built, x = make(ADD.format("")), ones(3)
    for function in (built, built["add"], built["main"], built.add):
        function(x, x, x)
    assert x.tolist() == [16] * 3
    with pytest.raises(KeyError, match="there is add"):
        built["sub"]


def test_a_function_answers_to_its_global_symbol(make):
    built, x = make(ADD.format('T.func_attr({"global_symbol": "plus"})')), ones(3)
    built["plus"](x, x, x)
    assert x.tolist() == [2] * 3


def test_a_module_is_callable_only_with_one_entry_point(make):
    assert make(PAIR.format(True))() == 1
    both = make(PAIR.format(False))
    assert (list(both), both["two"]()) == (["one", "two"], 2)
    with pytest.raises(TypeError, match="choose one of one, two"):
        both()


def test_build_refuses_what_is_not_ir_or_a_back_end():
    with pytest.raises(TypeError, match=r"irloom\.parse"):
        build("@T.prim_func")
    with pytest.raises(ValueError, match="'cuda'"):
        build(gather, "cuda")


@pytest.mark.parametrize(
    ("args", "kind", "message"),
    [
        ((ones(2), ones(2)), TypeError, r"`add` takes 3 arguments \(A, B, C\), but got 2"),
        ((ones(2),) * 4, TypeError, "but got 4"),
        ((ones(2), [1, 2], ones(2)), TypeError, "`B` must be a NumPy array .* not a list"),
        ((ones(2), None, ones(2)), TypeError, "not `None`"),
        ((ones(2, dtype="f8"), ones(2), ones(2)), TypeError, "`A` must hold float32, not float64"),
        ((ones(2, dtype=">f4"), ones(2), ones(2)), TypeError, "not >f4"),
        ((ones(2, 1), ones(2), ones(2)), ValueError, r"rank 1, but has shape \(2, 1\)"),
        ((ones(2), ones(2), ones(3)), ValueError, "extent `n`, which `A` sets to 2"),
        ((ones(2), ones(2), frozen(ones(2))), ValueError, "`C` is read-only"),
        ((ones(4)[::2], ones(2), ones(2)), ValueError, "`A` must be C-contiguous"),
    ],
)
def test_a_bad_argument_is_named_and_shown(make, args, kind, message):
    with pytest.raises(kind, match=message) as caught:
        make(ADD.format(""))(*args)
    assert "def add(" in str(caught.value)


def test_keywords_read_only_inputs_buffers_and_empty_arrays_are_accepted(make):
    add, out = make(ADD.format("")), array.array("f", [0, 0])
    add(frozen(ones(2)), C=out, B=ones(2))
    assert list(out) == [2, 2]
    add(ones(0), ones(0), ones(0))
    with pytest.raises(TypeError, match="two values for `A`"):
        add(ones(2), ones(2), A=ones(2))


def test_under_noalias_only_a_written_array_may_not_overlap(make):
    add, x = make(ADD.format('T.func_attr({"tirx.noalias": True})')), ones(4)
    add(x[:2], x[:2], x[2:])
    assert x.tolist() == [1, 1, 2, 2]
    with pytest.raises(ValueError, match="`C` is written and overlaps `B`"):
        add(ones(2), x[:2], x[1:3])


class Exported:
    def __init__(self, values, versioned):
        self.values, self.versioned = values, versioned

    def __dlpack__(self, **options):
        if options and not self.versioned:
            raise TypeError("no keywords")
        return self.values.__dlpack__(**options)


def test_a_dlpack_tensor_is_written_in_place_only_if_it_says_that_it_may_be(make):
    add, out = make(ADD.format("")), np.zeros(2, "float32")
    with pytest.raises(ValueError, match="`C` is read-only"):
        add(ones(2), ones(2), Exported(out, versioned=False))
    assert out.tolist() == [0, 0]
    add(Exported(ones(2), versioned=False), ones(2), Exported(out, versioned=True))
    assert out.tolist() == [2, 2]


def test_a_negated_torch_view_is_read_with_its_sign_and_never_written(make, monkeypatch):
    class Tensor(Exported):
        """The part of PyTorch's tensor that matters here, with an older release's capsule."""

        def __init__(self, values, negated=False):
            super().__init__(values, versioned=False)
            self.is_neg, self.is_conj = lambda: negated, lambda: False
            self.resolve_conj, self.resolve_neg = lambda: self, lambda: Tensor(-values)

    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(Tensor=Tensor))
    add, out = make(ADD.format("")), np.zeros(2, "float32")
    add(Tensor(ones(2) * 3, negated=True), ones(2), Tensor(out))
    assert out.tolist() == [-2, -2]
    with pytest.raises(ValueError, match="`C` is read-only"):
        add(ones(2), ones(2), Tensor(out, negated=True))


@pytest.mark.parametrize("form", ["e3m4", "e4m3", "e4m3fn", "e4m3fnuz", "e5m2", "e8m0fnu"])
def test_a_float8_tensor_crosses_by_dlpack(make, tvm, form):
    tensor = tvm.runtime.tensor(np.array([0.5, 2], getattr(ml_dtypes, f"float8_{form}")))
    head = f'@R.function\ndef f(x: R.Tensor((2,), "float8_{form}")):'
    text = f'{head}\n    return x.astype("float32")'
    assert make(text)(tensor).tolist() == [0.5, 2]


def test_a_tvm_tensor_of_bfloat16_is_accepted(make, tvm):
    tensor = tvm.runtime.tensor(ones(2, dtype=ml_dtypes.bfloat16))
    make('def f(A: T.Buffer((2,), "bfloat16")):\n    A[1] = A[0] + A[1]')(tensor)
    assert tensor.numpy().astype("float32").tolist() == [1, 2]


def test_scalars_are_checked_and_rounded(make):
    scale = make("def f(x: T.float32, k: T.int8) -> T.float64:\n    return T.float64(x) * k")
    assert scale(0.1, np.int64(2)) == float(np.float32(0.1)) * 2
    assert scale(3, True) == 3
    with pytest.raises(TypeError, match=r"`k` must be an int8, not `1\.5`"):
        scale(1, 1.5)
    with pytest.raises(OverflowError, match="`k` is 128, which does not fit in int8"):
        scale(1, 128)


def test_an_extent_may_be_computed_from_other_arguments(make):
    fill = make('def f(A: T.Buffer(("count + 1",), "int32"), count: T.int32):\n    A[count] = 7')
    values = np.zeros(3, "int32")
    fill(values, 2)
    assert values.tolist() == [0, 0, 7]
    with pytest.raises(ValueError, match=r"`A.shape\[0\]` must be 4, but is 3"):
        fill(values, 3)


def test_an_extent_must_fit_its_dimension(make):
    built = make('def f(A: T.Buffer(("n", 0), "int8")):\n    n = T.int32()\n    T.evaluate(n)')
    with pytest.raises(ValueError, match="fits in int32, but found 2147483648"):
        built(np.zeros((2**31, 0), "int8"))


STRIDED = """
def f(a: T.handle):
    rows, columns = T.int32(), T.int32()
    A = T.match_buffer(a, (2, 3), "int32", strides=[rows, {}])
    for i, j in T.grid(2, 3):
        A[i, j] = 1 + i * 3 + j
"""


@pytest.mark.parametrize("cut", [np.s_[:2, :3], np.s_[::2, 1::2], np.s_[:1:-1, :2:-1]])
def test_declared_strides_bind_from_the_array(make, cut):
    values, expected = np.zeros((4, 6), "int32"), np.zeros((4, 6), "int32")
    expected[cut] = [[1, 2, 3], [4, 5, 6]]
    make(STRIDED.format("columns"))(values[cut])
    assert values.tolist() == expected.tolist()


def test_a_stride_that_differs_from_the_declared_one_is_refused(make):
    with pytest.raises(ValueError, match=r"`A.strides\[1\]` must be 1 elements, but is 2"):
        make(STRIDED.format(1))(np.zeros((2, 6), "int32")[:, ::2])


def test_a_bad_index_gives_the_index_the_shape_and_the_source_even_when_pickled(backend):
    at = np.array([2, -1], "int32")
    with pytest.raises(IndexError) as caught:
        build(gather, backend)(ones(2, 3, dtype="int32"), at)
    problem = pickle.loads(pickle.dumps(caught.value))
    assert str(problem).startswith("index (1, -1) is out of bounds for `A`, whose shape is (2, 3)")
    assert str(problem).endswith("At[i] = 1 + A[i, At[i]]\n   |                     ^^^^^^^^^^^")
    assert (problem.span.text, at.tolist()) == ("A[i, At[i]]", [2, -1])


def test_a_python_traceback_ends_on_the_kernels_own_text():
    with pytest.raises(IndexError) as caught:
        build(gather, "python")(ones(2, 3, dtype="int32"), np.array([3, 0], "int32"))
    frame = traceback.extract_tb(caught.value.__traceback__)[-1]
    assert (frame.filename, frame.name) == (__file__, "gather")
    assert (frame.line, frame.colno, frame.end_colno) == ("At[i] = 1 + A[i, At[i]]", 20, 31)


def test_a_debugger_steps_through_the_kernel_and_sees_its_variables():
    seen = []

    class Stepper(bdb.Bdb):
        def user_line(self, frame):
            if frame.f_code.co_name == "gather":
                seen.append((frame.f_lineno - gather.body.span.line, frame.f_locals.get("i")))
            self.set_step()

    Stepper().runcall(build(gather, "python"), ones(2, 3, dtype="int32"), np.zeros(2, "int32"))
    assert seen == [(0, None), (1, 0), (0, 0), (1, 1), (0, 1)]


@pytest.mark.parametrize(
    ("line", "kind", "message"),
    [
        ("A[0] = 7 // k", ZeroDivisionError, "integer division by zero"),
        ("A[0] = T.truncmod(7, k)", ZeroDivisionError, "integer division by zero"),
        ('assert k > 0, "{k} is low"', RuntimeError, "{k} is low"),
        ('assert k > 0, ("KeyError", ["no ", "key"])', KeyError, "no key"),
        ("for i in range(0, 4, k): A[0] = 1", ValueError, "step is not zero"),
        ("B = T.alloc_buffer((k - 1,))", ValueError, r"`B` with the shape \(-1,\)"),
        ("B = T.alloc_buffer((k + 2**30,) * 3)", MemoryError, "is too large"),
        (
            "B = T.alloc_buffer((k + 2**24, 2**24)); B[k, k] = 1; A[0] = B[1, k]",
            MemoryError,
            "room",
        ),
    ],
)
def test_a_failure_in_a_kernel_shows_its_line(make, line, kind, message):
    with pytest.raises(kind, match=message) as caught:
        make(f'def f(A: T.Buffer((1,), "int32"), k: T.int32):\n    {line}')(ones(1, dtype="i4"), 0)
    assert caught.value.span.line == 3


def test_a_kernel_that_declares_a_result_must_return_one(make):
    built = make("def f(k: T.int32) -> T.int32:\n    if k > 0:\n        return k")
    assert built(2) == 2
    with pytest.raises(RuntimeError, match="`f` ended without a `return`"):
        built(0)


def test_large_scratch_is_allocated_and_starts_as_zeros(make):
    text = "def f(k: T.int32) -> T.float32:\n    B = T.alloc_buffer((50_000_000,))\n    B[k] = 2"
    built = make(f"{text}\n    return B[k] + B[7]")
    assert [built(49_999_999), built(7), built(1)] == [2, 4, 2]


def test_without_checks_there_are_no_guards_on_indices():
    assert build(gather, "python", checks=False).explain().startswith("gather: 0 guards")


def test_built_modules_and_their_functions_pickle(backend):
    built = build(gather, backend, optimize_guards=False)
    for copy in pickle.loads(pickle.dumps([built, built["main"]])):
        at = np.array([0, 2], "int32")
        copy(np.arange(6, dtype="int32").reshape(2, 3), at)
        assert (at.tolist(), copy.explain()) == ([1, 6], built.explain())


def test_threads_build_and_run_at_once(make):
    def work(k):
        return make(f"def f(x: T.int32) -> T.int32:\n    return x * {k} + 1")(2)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [2 * k + 1 for k in range(8)]


def test_each_kernel_that_cannot_run_is_reported_at_its_line():
    module = parse("""
@I.ir_module
class Module:
    @T.prim_func
    def threads(A: T.Buffer((4,))):
        for i in T.thread_binding(4, "threadIdx.x"):
            T.cuda.grid_sync()
    @T.prim_func
    def outside():
        T.call_extern("void", "abort")
""")
    with pytest.raises(DiagnosticError) as caught:
        build(module, "python")
    found = [(problem.code, problem.span.line) for problem in caught.value.diagnostics]
    assert found == [("cannot-run", 7), ("unknown-extern", 10)]


def test_tracebacks_show_the_lines_of_each_text():
    text = "@T.prim_func\ndef f(A: T.Buffer((1,)), k: T.int32):\n    A[k] = {}"
    kernels = {value: build(parse(text.format(value)), "python") for value in (1.5, 2.5)}
    for value, kernel in kernels.items():
        with pytest.raises(IndexError) as caught:
            kernel(np.zeros(1, "float32"), 1)
        assert traceback.extract_tb(caught.tb)[-1].line == f"A[k] = {value}"
