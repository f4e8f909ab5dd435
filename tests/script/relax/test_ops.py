"""The types and attributes of tensor operators against TVM's, and what they refuse."""

import inspect
import re
from pathlib import Path

import pytest

from irloom.script import DiagnosticError, DiagnosticWarning, parse
from irloom.script import relax as R

KINDS = {"f": "float", "i": "int", "u": "uint"}
LINES = Path(__file__).with_name("operator_cases.txt").read_text().splitlines()


def cases(*marks):
    return [line[2:] for line in LINES if line.startswith(marks)]


def annotation(operand):
    """The type for `f32[2,n]`, `any[?2]`, `shape[2,3]` or `f32[2]@llvm`, and one for its shape."""
    kind, dims, suffix = re.fullmatch(r"(\w+)\[(.*)\](.*)", operand).groups()
    extents = [int(dim) if dim.isdigit() else dim for dim in dims.split(",") if dim]
    shape = f"ndim={dims[1:] or -1}" if dims.startswith("?") else str(extents)
    if kind == "shape":
        return f"R.Shape({shape})", None
    dtype = None if kind == "any" else KINDS.get(kind[0], kind[0]) + kind[1:]
    if suffix == "$":
        return f"R.Tensor(held, {dtype!r})", f"R.Shape({shape})"
    return f"R.Tensor({shape}, dtype={dtype!r}, vdevice={suffix[1:] or None!r})", None


def program(case):
    operands, call = case.split("| ", 1)
    params = []
    body = [f"{name} = T.int64()" for name in "nm" if re.search(rf"\b{name}\b", operands)]
    for name, operand in zip("xyzwv", operands.split(), strict=False):
        ty, shape = annotation(operand)
        params.append(f"{name}: {ty}" if shape is None else f"given: R.Tensor, held: {shape}")
        body += [] if shape is None else [f"{name} = R.match_cast(given, {ty})"]
    lines = [f"def f({', '.join(params)}):", *body, f"result = {call}", "return result"]
    text = "@R.function\n" + "\n    ".join(lines)
    if "@" not in operands:
        return text
    devices = 'I.module_global_infos({"vdevice": [I.vdevice("llvm")]})'
    return "\n    ".join(["@I.ir_module\nclass Module:", devices, *text.split("\n")])


def variations(case):
    """The case with symbolic extents, and with less known about its first operand."""
    operands, call = case.split("| ", 1)
    first, _, rest = operands.partition(" ")
    kind, dims = first[:-1].split("[")
    rank = len(dims.split(",")) if dims else 0
    yield re.sub(r"(?<=[\[,])(?!1\b)(?=\d)", "d", operands) + "| " + call
    for other in (f"{kind}[?{rank}]", f"{kind}[?]", f"any[{dims}]", f"{first}@llvm", f"{first}$"):
        yield f"{other} {rest}| {call}"


@pytest.mark.parametrize("case", cases("+", "*"))
def test_a_call_has_tvms_type_and_attributes(agrees_with_tvm, case):
    # The text has no annotation, and the print has irloom's, which TVM takes over a sharper one.
    agrees_with_tvm(program(case))


@pytest.mark.parametrize("case", cases("*"))
def test_symbolic_and_unknown_operands_give_tvms_type(tvm, agrees_with_tvm, case):
    for text in map(program, variations(case)):
        try:
            parse(text)
        except DiagnosticError:
            with pytest.raises(tvm.error.DiagnosticError):
                tvm.script.from_source(text)
        else:
            agrees_with_tvm(text)


@pytest.mark.parametrize("case", cases("-"))
def test_what_tvm_refuses_is_refused_within_the_call(tvm, refusal, case):
    found = refusal(program(case))
    assert found.code != "python-error"
    assert found.span.text in case
    with pytest.raises(tvm.error.DiagnosticError):
        tvm.script.from_source(program(case))


def operators():
    for path in ("", "nn.", "image.", "vision.", "grad."):
        namespace = getattr(R, path[:-1], R)
        for name in namespace.__all__:
            function = getattr(namespace, name)
            if ".relax.op" in getattr(function, "__module__", ""):
                yield path + name, function


def test_every_operator_has_a_case():
    called = set(re.findall(r"R\.([\w.]+)\(", "\n".join(cases("+", "*"))))
    assert len(called) > 170
    assert {name for name, _ in operators()} <= called


def test_signatures_and_defaults_are_tvms(tvm):
    from tvm.script import relax as theirs

    def outline(function):
        return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]

    for name, function in operators():
        space, _, last = name.rpartition(".")
        assert outline(function) == outline(getattr(getattr(theirs, space, theirs), last)), name


def test_a_mismatch_shows_both_operands_and_their_definitions(refusal):
    found = refusal(program("f32[2,3] f32[4,5] | R.matmul(x, y)"))
    assert found.message == "`R.matmul`: the inner extents must be equal, but are 3 and 4"
    assert [(note.message, note.span.text[0]) for note in found.notes] == [
        ('`x` is R.Tensor((2, 3), "float32"), defined here', "x"),
        ('`y` is R.Tensor((4, 5), "float32"), defined here', "y"),
    ]


@pytest.mark.parametrize(
    ("call", "code", "culprit"),
    [
        ('R.sum(x, axis="0")', "bad-argument", '"0"'),
        ("R.sum(x, axis=7)", "bad-axis", "7"),
        ("R.nn.softmax(x, None)", "bad-argument", "None"),
        ("R.exp(1.5)", "not-a-tensor", None),
        ("R.concat([])", "not-a-tensor", None),
        ("R.zeros((2,), None)", "bad-argument", "None"),
        ("R.nn.max_pool2d(x, strides=0)", "bad-argument", "0"),
        ("R.nn.max_pool2d(x, 9)", "shape-mismatch", None),
        ('R.nn.max_pool2d(x, layout="NCHH")', "bad-layout", '"NCHH"'),
        ('R.topk(x, ret_type="value")', "bad-argument", '"value"'),
        ("R.split(x, 10**9)", "limit-exceeded", None),
        ("R.tile(x, [2**62])", "out-of-range", None),
        ("R.arange(0, 1, 0)", "bad-argument", None),
        ('R.einsum([x], "ab.cd")', "bad-argument", None),
        ("R.layout_transform(x, 3)", "bad-argument", "3"),
        ("R.layout_transform(x, lambda a, b, c, d: (a, b, c * d))", "bad-argument", None),
        ('x.astype("int32") * 0.5', "dtype-mismatch", None),
    ],
)
def test_a_bad_argument_is_named(refusal, call, code, culprit):
    found = refusal(program(f"f32[1,2,3,4] | {call}"))
    assert found.code == code
    assert culprit in (None, found.span.text)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ('R.nn.pad(x, [0, 1], "reflcet")', "did you mean `reflect`"),
        ("R.cumsum(x, 1)", "no axis 1"),
    ],
)
def test_a_mistake_that_tvm_reads_gives_a_warning(call, message):
    with pytest.warns(DiagnosticWarning, match=message):
        parse(program(f"f32[4] | {call}"))


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("| R.arange(5, 0, -1)", "i64[5]"),
        ("| R.arange(5, 0)", "i64[0]"),
        ("f32[4] | R.strided_slice(x, [0], [3], [1])", "f32[0]"),
        ("f32[9] | R.strided_slice(x, [0], [8], [0], [-3], assume_inbound=True)", "f32[3]"),
        ("f32[?2] | R.cumsum(x)", "f32[?1]"),
        ('f32[?2] | R.einsum([x], "ij->i")', "f32[?1]"),
        ('f32[2] f32[3] | R.meshgrid([x, y, x], "xy")[0]', "f32[3,2,2]"),
    ],
)
def test_where_tvms_type_is_wrong_the_true_one_is_given(case, expected):
    def result(case):
        return parse(program(case)).script().split("->", 1)[1].split(":\n")[0]

    assert result(case) == result(f"{expected} | x")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("x + 1", 'R.add(x, R.const(1, "int8"))'),
        ("3 - x", 'R.subtract(R.const(3, "int8"), x)'),
        ("x @ x", "R.matmul(x, x)"),
        ("x & x | x ^ ~x", "R.bitwise_or(R.bitwise_and(x, x), R.bitwise_xor(x, R.bitwise_not(x)))"),
        ("x << x >> x", "R.right_shift(R.left_shift(x, x), x)"),
        ("abs(x)", "R.abs(x)"),
    ],
)
def test_python_operators_that_tvm_lacks_build_its_calls(written, meant):
    ours, calls = (parse(program(f"i8[2,2] | {call}")).script() for call in (written, meant))
    assert ours == calls


@pytest.mark.parametrize(("written", "name"), [("x == x", "R.equal"), ("0 != x", "R.not_equal")])
def test_equality_of_tensors_is_refused_with_the_operator_to_use(written, name):
    with pytest.raises(DiagnosticError) as caught:
        parse(program(f"i8[2,2] | {written}"))
    (diagnostic,) = caught.value.diagnostics
    assert (diagnostic.code, diagnostic.span.text) == ("bad-operand", written)
    assert f"`{name}`" in diagnostic.help
