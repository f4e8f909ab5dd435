"""One test for each way in which a kernel's text could be read otherwise than as Python."""

import dataclasses
import functools
import itertools
import random
import textwrap

import numpy as np
import pytest

from irloom.ir import Bind, structural_equal, walk
from irloom.runtime import build
from irloom.script import DiagnosticError, parse
from irloom.script import relax as R
from irloom.script import tirx as T

DTYPES = {"A": "int32", "L": "int64", "U": "uint32", "H": "float16", "F": "float32", "D": "float64"}
INPUTS = {
    "A": [3, -1, 2**24 + 1, 2],
    "L": [2**40, 1, 2, 3],
    "U": [128, 2**31 + 1, 0, 1],
    "H": [0.1, 0, 0, 0],
    "F": [0.5, -1.25, 0.5, 0.5],
    "D": [1e9 + 0.1, 1.0, 2.0, 3.0],
}


@dataclasses.dataclass
class Box:
    item: object


def announce(value):
    T.call_extern("int32", "count")
    return value


def lookup(code):
    return {3: 30}.get(code, -1)


def is_set(flag):
    return 1 if flag is True else 2


def is_plain(size):
    return 1 if isinstance(size, int) else 2


def tile(buffer):
    return {4: 2}.get(buffer.shape[0], 1)


class Ticket:
    last = 0

    @classmethod
    def take(cls):
        cls.last += 1
        return cls.last


HELPERS = [
    Ticket,
    Box,
    announce,
    lookup,
    is_set,
    is_plain,
    tile,
    functools.partial,
    itertools.count,
]
NAMES = {each.__name__: each for each in HELPERS} | {
    "random": random,
    "np": np,
    "rng": np.random.default_rng(0),
}


def kernel(body, **names):
    signature = ", ".join(f'{name}: T.Buffer((4,), "{ty}")' for name, ty in DTYPES.items())
    lines = textwrap.indent(textwrap.dedent(body).strip(), "    ")
    return parse(f"@T.prim_func\ndef f({signature}):\n{lines}\n", NAMES | names, trusted=True)


def run(body, **names):
    arrays = {name: np.array(values, DTYPES[name]) for name, values in INPUTS.items()}
    ticket = itertools.count(1)
    function = kernel(body, **names)
    assert structural_equal(parse(function.script()), function)
    build(function, backend="python", externs={"count": ticket.__next__})(*arrays.values())
    return {name: array.tolist() for name, array in arrays.items()} | {"calls": next(ticket) - 1}


def refusal(body, **names):
    with pytest.raises(DiagnosticError) as caught:
        kernel(body, **names)
    (found,) = caught.value.diagnostics
    return found.code, found.span.line - 2


COUNT = 'T.call_extern("int32", "count")'


@pytest.mark.parametrize(
    ("body", "name", "value"),
    [
        ("s = 0.0\nfor i in range(4):\n    s += D[i]\nD[0] = s", "D", 1e9 + 0.1 + 1 + 2 + 3),
        ("s = 0\nfor i in range(4):\n    s += L[i]\nL[0] = s", "L", 2**40 + 6),
        ("s = 0\nfor i in range(4):\n    s += F[i]\nF[0] = s", "F", 0.25),
        ("s = 0.0\ns += A[2]\nD[0] = s", "D", 2**24 + 1),
        ("s = 0\ns = U[1]\nL[0] = s", "L", 2**31 + 1),
        ("s = F[0]\nif A[0] > 0:\n    s = D[0]\nD[0] = s", "D", 1e9 + 0.1),
        (
            "s = 0.0\nfor i in range(2):\n    s = s * 0.1 + D[i]\nD[0] = s",
            "D",
            (1e9 + 0.1) * 0.1 + 1,
        ),
        ("s = 0\nfor i in range(4):\n    if D[i] > s:\n        s = D[i]\nD[0] = s", "D", 1e9 + 0.1),
        ("step = 0.1\nD[0] = D[1] * step", "D", 0.1),
        ("a = 0.1\nb = a * a\nD[0] = b", "D", 0.1 * 0.1),
        ("for i in range(4):\n    D[0] = i * 0.1", "D", 3 * 0.1),
        ("D[0] = 0.1 if A[0] > 0 else 0.2", "D", 0.1),
        ("D[0] = D[1] * (0.1 / D.shape[0])", "D", 0.025),
        ("f = 1\nfor i in range(1, 20):\n    f *= i\nL[0] = f", "L", 121645100408832000),
        ("for i in range(4):\n    L[0] = i * 100000 * 100000", "L", 3 * 10**10),
        ("flag = False\nflag = A[0]\nA[0] = flag + 1", "A", 4),
        ("A[0] = (H[0] < 0.1) * 4 + (0.1 > H[0]) * 2 + (H[0] == 0.1)", "A", 1),
        ("A[0] = U[0] > A[1]", "A", 1),
        ("L[0] = min(U[0], A[1])", "L", -1),
        ("F[0] = int(F[1])", "F", -1),
        ("L[0] = int(A[2]) * int(A[2])", "L", (2**24 + 1) ** 2),
        ("L[0] = A[2] * np.int64(1000)", "L", (2**24 + 1) * 1000),
        ("L[0] = U[2] + A[1]", "L", -1),
        ("A[0] = T.int8(A[1]) + T.uint8(U[2])", "A", -1),
        ("a, b = 0, 1\nfor i in range(60):\n    a, b = b, a + b\nL[0] = a", "L", 1548008755920),
        (
            "r = 1\nfor i in range(3):\n    r = r * 40000 % 1000003\nA[0] = r",
            "A",
            40000**3 % 1000003,
        ),
        ("x = 1.0\nA[0] = 0\nwhile x > 1e-60:\n    x *= 0.5\n    A[0] += 1", "A", 200),
        ("A[0] = F.dtype == np.float32 and D.dtype in (np.int8, np.float64)", "A", 1),
    ],
)
def test_a_number_keeps_the_digits_that_python_gives_it(body, name, value):
    assert run(body)[name][0] == value


def test_a_scalar_that_loses_nothing_keeps_tvms_type():
    function = kernel(
        """
        n = 0
        scale = 0.5
        h = H[0]
        for i in range(4):
            n += 1
            h = h * 0.5 + 1
        L[0] = n
        D[0] = D[0] * scale
        """
    )
    cells = {part.buffer.name: part.buffer.dtype for part in function.body.seq[:6:2]}
    assert cells == {"n": "int32", "scale": "float32", "h": "float16"}


@pytest.mark.parametrize(
    ("body", "values"),
    [
        ("p = Box(A[0])\nA[0] = 9\nA[1] = p.item", [9, 3]),
        ("g = partial(T.max, A[0], 0)\nA[0] = 9\nA[1] = g()", [9, 3]),
        ("x = A[0]\np = Box(x)\nx = 9\nA[1] = p.item", [3, 3]),
        ("p = Box(A[0])\nfor i in range(2):\n    A[1] = p.item\n    A[0] = 9", [9, 3]),
        ("p = Box(A[A[3] * 9] if A[3] < 0 else A[0])\nA[0] = 9\nA[1] = p.item", [9, 3]),
        ("B = A.view(2, 2)\np = Box(A[0])\nB[0, 0] = 9\nA[1] = p.item", [9, 3]),
        ("a = [A[0]]\nb = a\nb.append(A[0])\nA[0] = len(a)", [2, -1]),
        ("for v in [A[0], A[1]]:\n    A[0] = A[1] = v", [-1, -1]),
        (
            "@T.inline\ndef g(x):\n    if x < 0:\n        x = 0\n    return x\nA[0] = g(A[1])",
            [0, -1],
        ),
        ("@T.inline\ndef g(out):\n    out = 7\ns = 0\ng(s)\nA[0] = s", [7, -1]),
        ("@T.inline\ndef g():\n    A[0] += 1\n    return 10\nA[0] += g()", [13, -1]),
        ("s = 1\n@T.inline\ndef g():\n    nonlocal s\n    s = 7\ng()\nA[0] = s", [7, -1]),
        ("x = T.meta_var(A[0])\nA[0] = 9\nA[1] = x", [9, 9]),
        ("A[0] = tile(A)", [2, -1]),
        ("for i, j in T.grid(2, 1):\n    A[i] = (i, j) in {(1, 0), (5, 5)}", [0, 1]),
        ("A[0] = [A[0], A[1]] != [3, -1]", [0, -1]),
    ],
)
def test_a_value_is_what_it_was_when_python_computed_it(body, values):
    assert run(body)["A"][:2] == values


def test_a_value_that_nothing_overwrites_is_not_bound():
    function = kernel("p = Box(A[0])\nF[0] = 1\nA[1] = 2\nA[2] = p.item")
    assert not any(isinstance(part, Bind) for part in walk(function))


@pytest.mark.parametrize(
    ("body", "first", "calls"),
    [
        (f"A[{COUNT} - 1] += 7", 10, 1),
        (f"A[0] = 0 < {COUNT} < 2", 1, 1),
        (f"x = [{COUNT}]\nA[0] = x[0] + x[0]", 2, 1),
        (f"[{COUNT} for _ in (1, 2)][0]\nA[0] = 0", 0, 2),
        ("A[0] = announce(5)", 5, 1),
        ("for i in range(3):\n    announce(None)", 3, 3),
        ("if A[0] < 0:\n    announce(None)", 3, 0),
        (f"A[0] = {COUNT} * 0", 0, 1),
        (f"A[0] = A[0] in (3, {COUNT})", 1, 1),
        (f"x = Box({COUNT})\nA[0] = x.item if A[0] < 0 else 9", 9, 1),
        (f"A[0] = T.if_then_else(A[0] < 0, {COUNT}, 9)", 9, 0),
        (f"A[0] = any({COUNT} > 0 for _ in (1, 2))", 1, 1),
        (f"a, b = Box({COUNT}), Box({COUNT})\nA[0] = b.item * 10 + a.item", 21, 2),
        (f"x = Box({COUNT})\nfor i in range(3):\n    A[0] = x.item", 1, 1),
        (f"x = Box(A[0] < 0 and {COUNT} > 0)\nA[0] = x.item\nA[1] = x.item", 0, 0),
        (f"while {COUNT} < 3:\n    A[0] += 1", 5, 3),
    ],
)
def test_a_call_with_effects_runs_once_where_it_is_written(body, first, calls):
    result = run(body)
    assert (result["A"][0], result["calls"]) == (first, calls)


@pytest.mark.parametrize(
    ("body", "code", "line"),
    [
        ("F[0] = U[0] / 255", "integer-division", 1),
        ("A[0] = (A[0] > 0) + (A[1] < 0)", "boolean-arithmetic", 1),
        ("s = 0\nfor i in range(4):\n    A[i] = T.int32(s)\n    s += 0.5", "lossy-update", 3),
        ("w = [1]\nif A[0] > 0:\n    w.append(2)\nA[0] = sum(w)", "run-time-change", 4),
        (
            "w = {'k': [1]}\nv = w['k']\nif A[0]:\n    v.clear()\nA[0] = len(w['k'])",
            "run-time-change",
            5,
        ),
        ("w = [1, 2]\nfor i in range(2):\n    A[i] = w.pop()", "run-time-change", 3),
        ("c = count()\nwhile A[0] > 0:\n    A[0] -= next(c)", "run-time-change", 3),
        ("w = [1, 2]\nA[0] = w.pop() if A[0] else 0\nA[1] = len(w)", "run-time-change", 3),
        ("for i in range(2):\n    F[i] = random.random()", "run-time-change", 2),
        ("b = None\nfor i in range(4):\n    if b is None:\n        b = A[i]", "lost-update", 4),
        (
            "k = 'a'\ng = lambda: len(k)\nfor i in range(4):\n    A[i] = g()\n    k = 'bb'",
            "lost-update",
            5,
        ),
        ("for i in range(2):\n    F[i] = rng.random()", "run-time-change", 2),
        ("for i in range(2):\n    F[i] = np.random.rand()", "run-time-change", 2),
        ("for i in range(2):\n    A[i] = Ticket.take()", "run-time-change", 2),
        ("A[0] = lookup(A[0])", "run-time-value", 1),
        ("A[0] = len({A[0], A[1]})", "run-time-value", 1),
        ("for i in range(4):\n    A[i] = {i: 1}.get(0, 2)", "run-time-value", 2),
        ("flag = True\nA[0] = flag is True", "run-time-value", 2),
        ("flag = True\nA[0] = is_set(flag)", "run-time-value", 2),
        ("n = 4\nA[0] = isinstance(n, int)", "run-time-value", 2),
        ("n = 4\nA[0] = is_plain(n)", "run-time-value", 2),
        ("A[0] = announce(1) if A[0] > 0 else 0", "unsupported", 1),
        ("@T.inline\ndef g(x):\n    x = x + 1\ns = 0\ng(s)", "lost-update", 5),
        ("s = 1\n@T.inline\ndef g():\n    s = 7\ng()\nA[0] = s", "ambiguous-assignment", 6),
    ],
)
def test_what_could_give_another_result_is_refused_at_its_line(body, code, line):
    assert refusal(body) == (code, line)


def test_a_parameter_of_one_element_is_a_scalar_or_an_array_but_not_both():
    head = "@T.prim_func\ndef f(A: T.Buffer((3,)), B: T.Buffer((1,))):\n"
    as_tvm_prints_it = "    B = A[0] + A[1] + A[2]\n"
    total = np.ones(1, "float32")
    build(parse(head + as_tvm_prints_it), backend="python")(np.float32([1, 2, 4]), total)
    assert total == 7
    with pytest.raises(DiagnosticError, match="ambiguous-assignment"):
        parse(head + "    B = B[0] + 1\n    A[0] = B\n")


def test_a_kept_value_does_not_see_a_later_store_that_widens_its_scalar():
    assert run("x = 1.0\nkept = lambda v=int(x + x): v\nx = D[0]\nD[1] = kept()")["D"][1] == 2


def test_an_elif_that_is_false_while_parsing_still_makes_its_call():
    def zero():
        T.call_extern("int32", "count")
        return 0

    assert run("if A[0] == 12345:\n    pass\nelif zero():\n    A[0] = 1", zero=zero)["calls"] == 1


def test_a_helper_that_counts_is_refused_in_a_loop_but_one_that_logs_or_caches_is_not():
    turns, log, cache = 0, [], {}

    def counted():
        nonlocal turns
        turns += 1
        return turns

    def logged(value):
        log.append(value)
        return cache.setdefault("two", 2) * value

    loop = "for i in range(2):\n    A[i] = "
    assert refusal(loop + "g()", g=counted) == ("run-time-change", 2)
    assert run(loop + "g(i)", g=logged)["A"][:2] == [0, 2]


def test_a_list_may_change_where_that_cannot_be_seen():
    seen = []
    body = """
        for i in range(2):
            seen.append(i)
            own = [i]
            own.append(1)
            A[i] = sum(own)
        """
    assert run(body, seen=seen)["A"][:2] == [1, 2]
    assert len(seen) == 1


def test_untrusted_text_cannot_ask_for_the_class_of_a_number_either():
    with pytest.raises(DiagnosticError, match="run-time-value"):
        parse("@T.prim_func\ndef f(A: T.Buffer((1,))):\n    n = 4\n    A[0] = isinstance(n, int)")


def graph(body, **names):
    lines = textwrap.indent(textwrap.dedent(body).strip(), "    ")
    head = (
        '@R.function(pure=False)\ndef f(x: R.Tensor((2,), "float32"), p: R.Tensor((), "bool")):\n'
    )
    return parse(head + lines + "\n", names, trusted=True)


def packed(name, value):
    return R.call_packed(name, value, ty_args=value.ty)


@pytest.mark.parametrize(
    ("body", "names"),
    [
        ('y = [packed(n, x) for n in "ab"]\nreturn x', "ab"),
        ('y = [packed("a", x), packed("b", x)]\nreturn R.add(y[1], y[0])', "ab"),
        ('y = [packed("a", x)]\nz = y[0]\nw = y[0]\nreturn R.add(z, y[0])', "a"),
        ('y = [packed("a", x)]\nif p:\n    z = y[0]\nelse:\n    z = x\nreturn z', "a"),
        ('@R.macro\ndef m():\n    return packed("a", x)\ny = [m()]\nreturn x', "a"),
    ],
)
def test_a_graph_runs_each_call_with_effects_once_and_in_order(body, names):
    function = graph(body, packed=packed)
    calls = []
    externs = {name: lambda value, name=name: calls.append(name) or value for name in "ab"}
    build(function, externs=externs)(np.ones(2, "float32"), np.array(False))
    assert "".join(calls) == names


def test_a_list_changed_in_a_branch_of_a_graph_is_refused():
    body = "w = []\nif p:\n    w.append(1)\n    y = x\nelse:\n    y = x\nreturn R.const(len(w))"
    with pytest.raises(DiagnosticError, match="run-time-change"):
        graph(body)


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ('y = R.astype(x, "int32")\nreturn y / y', "integer-division"),
        ("y = x\nx += x\nreturn y", "ambiguous-assignment"),
    ],
)
def test_a_graph_that_numpy_would_read_otherwise_is_refused(body, code):
    with pytest.raises(DiagnosticError, match=code):
        graph(body)


@pytest.mark.parametrize("dtype", ["int32", "float32", "uint8"])
@pytest.mark.parametrize("backend", ["python", "llvm"])
def test_the_remainder_of_tensors_is_pythons(dtype, backend):
    tensor = f'R.Tensor((4,), "{dtype}")'
    function = parse(f"@R.function\ndef f(x: {tensor}, y: {tensor}):\n    return x % y\n")
    x, y = np.array([[-1, -4, 7, 7], [3, -3, -2, 5]]).astype(dtype)
    assert build(function, backend=backend)(x, y).tolist() == (x % y).tolist()
