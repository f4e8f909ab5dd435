"""What TVM's passes and printer make of real models is read, printed and run without loss."""

import base64
import json
import struct

import numpy as np
import pytest

from irloom.ir import assert_structural_equal, load, save, structural_equal, structural_hash
from irloom.runtime import build, from_tvm, to_tvm
from irloom.script import parse

VECTOR = 'R.Tensor((2,), "float32")'
MESH = 'I.module_global_infos({"mesh": [R.device_mesh((2,), I.Range(0, 2))]})'
VIEW = 'R.Callable(derive_func="tvm.relax.type.infer_view_ty", purity=True)'


def module(*body, members=""):
    head = f"@I.ir_module\nclass M:\n    {members}\n    @R.function(pure=False)\n"
    head += f'    def main(x: {VECTOR}, ok: R.Tensor((), "bool")):\n'
    return head + "".join(f"        {line}\n" for line in body)


PROGRAMS = [
    module("return x", members='e = R.ExternFunc("e").with_attr("c_source", "int e();")'),
    module("return x", members=f'e = R.ExternFunc("e", R.Callable(({VECTOR},), {VECTOR}))'),
    module(f'g = R.ExternFunc("g", R.Callable(({VECTOR},), {VECTOR}))', "return g(x)"),
    module(f'return R.ExternFunc("g", R.Callable(ret={VECTOR}))(x)'),
    module(f'return R.ExternFunc("v", {VIEW})(x, R.shape([1, 2]), R.dtype("int32"), R.tuple())'),
    module('return R.dist.const(1, R.DTensor((), "float32", "mesh[0]", "R"))', members=MESH),
    module('return R.dist.const([1, 2], R.DTensor((2,), "int8", "mesh[0]", "R"))', members=MESH),
]


@pytest.mark.parametrize("text", PROGRAMS)
def test_a_program_means_what_it_does_to_tvm(text, tvm, agrees_with_tvm):
    agrees_with_tvm(text)
    theirs = tvm.script.from_source(text)
    tvm.ir.assert_structural_equal(to_tvm(parse(text)), theirs)
    assert_structural_equal(from_tvm(theirs), parse(text))


def test_the_type_and_attributes_of_an_external_function_count():
    plain, tagged, typed = (
        parse(module("return x", members=f"e = R.ExternFunc{rest}"))
        for rest in ('("e")', '("e").with_attr({"a": [1]})', '("e", R.Callable(purity=True))')
    )
    assert tagged["e"].attrs == {"a": (1,)}
    assert not structural_equal(plain, tagged)
    assert not structural_equal(plain, typed)


def test_an_external_function_cannot_be_a_tensor(refusal):
    assert refusal(module(f'return R.ExternFunc("g", {VECTOR})')).code == "bad-annotation"


def test_every_step_of_tvms_pipeline_survives_printing_and_the_bridge(tvm):
    body = "y = R.exp(x)", "z = R.reshape(y, (1, 2))", "return R.add(z, R.const([1.0, 2.0]))"
    theirs = to_tvm(parse(module(*body)))
    for name in (
        *("LegalizeOps", "RewriteDataflowReshape", "ToNonDataflow", "RemovePurityChecking"),
        *("CallTIRRewrite", "StaticPlanBlockMemory", "LowerAllocTensor", "KillAfterLastUse"),
        *("LowerRuntimeBuiltin", "VMShapeLower"),
    ):
        theirs = getattr(tvm.relax.transform, name)()(theirs)
        ours = from_tvm(theirs)
        tvm.ir.assert_structural_equal(to_tvm(ours), theirs)
        assert_structural_equal(parse(ours.script()), ours)
        if name == "CallTIRRewrite":
            tvm.ir.assert_structural_equal(tvm.script.from_source(ours.script()), theirs)


def test_a_type_argument_is_printed_beside_attributes():
    ours = parse(module(f"return R.emit_with_ty(R.nn.softmax(x), ty_args={VECTOR})"))
    assert parse(ours.script())["main"].body.blocks[0].bindings[0].value.ty_args


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "bool", "uint16", "int64"])
def test_weights_in_tvms_print_are_read_from_untrusted_text(tvm, dtype):
    ours = parse(module(f'return (R.const([[1, 0, 1]], "{dtype}"), R.const(1, "{dtype}"))'))
    assert_structural_equal(parse(to_tvm(ours).script(show_meta=True)), ours)


@pytest.mark.parametrize("number", ["inf", "-inf", "nan"])
def test_a_constant_that_is_not_finite_is_read_as_tvm_prints_it(tvm, number):
    ours = parse(module(f'return R.const(float("{number}"), "float16")'))
    assert_structural_equal(parse(to_tvm(ours).script()), ours)


@pytest.mark.parametrize(
    "text",
    [
        PROGRAMS[6],
        module('R.func_attr({"params": [R.const([1, 2]).value]})', "return x"),
        module(
            'return R.const([1.0], vdevice="llvm")',
            members='I.module_global_infos({"vdevice": [I.vdevice("llvm")]})',
        ),
    ],
)
def test_weights_keep_their_place(tvm, text, tmp_path):
    theirs = to_tvm(parse(text))
    ours = parse(theirs.script(show_meta=True))
    tvm.ir.assert_structural_equal(to_tvm(ours), theirs)
    assert_structural_equal(parse(ours.script()), ours)
    save(ours, tmp_path / "archive")
    assert_structural_equal(load(tmp_path / "archive"), ours)


def with_metadata(extent=2, size=8, **changes):
    head = struct.pack("<QQiiiBBHqq", 0xDD5E40F096B4A13F, 0, 1, 0, 1, 2, 32, 1, extent, size)
    rows = {
        "none": {"type": "None"},
        "tensor": {
            "type": "ffi.Tensor",
            "data": base64.b64encode(head + struct.pack("<2f", 1.5, -2)).decode(),
        },
        "ty": {"type": "relax.TensorType", "data": {"vdevice": 0}},
        "constant": {"type": "ir.GenericConst", "data": {"ty": 2, "value": 1}},
        "listed": {"type": "ffi.Array", "data": [3]},
        "key": {"type": "ffi.String", "data": "ir.GenericConst"},
        "root": {"type": "ffi.Map", "data": [5, 4]},
    } | changes
    graph = json.dumps({"root_index": 6, "nodes": list(rows.values())})
    use = module('return R.add(x, metadata["ir.GenericConst"][0])')
    return f"metadata = tvm.ir.load_json({graph!r})\n{use}"


def test_weights_need_no_tvm_and_have_the_place_of_their_use():
    ours = parse(with_metadata())
    assert build(ours)(np.ones(2, "float32"), np.array(True)).tolist() == [2.5, -1]
    constant = ours["main"].body.blocks[0].bindings[0].value.args[1]
    assert constant.span.text == 'metadata["ir.GenericConst"][0]'


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"extent": 1 << 60}, "bad-constant"),
        ({"size": 4}, "bad-constant"),
        ({"tensor": {"type": "ffi.Tensor", "data": "?"}}, "bad-constant"),
        ({"listed": {"type": "ffi.Array", "data": [99]}}, "bad-constant"),
        ({"listed": {"type": "ffi.Array", "data": []}}, "bad-index"),
        ({"root": 3}, "bad-constant"),
        ({"constant": {"type": "ffi.Module", "data": ""}}, "not-implemented"),
    ],
)
def test_damaged_metadata_is_refused(refusal, changes, code):
    assert refusal(with_metadata(**changes)).code == code


def test_what_tvm_legalizes_to_external_calls_still_runs(tvm, capsys):
    text = module(
        'R.assert_op(ok, [x], format="bad {}")',
        'R.print(x, format="saw {}")',
        "return (R.unique(x), R.nonzero(x))",
    )
    built = build(from_tvm(tvm.relax.transform.LegalizeOps()(to_tvm(parse(text)))))
    x = np.array([3, 0], "float32")
    assert [part.tolist() for part in built(x, np.array(True))] == [[0, 3], [[0]]]
    assert capsys.readouterr().out == "saw [3. 0.]\n"
    with pytest.raises(AssertionError, match=r"bad \[3"):
        built(x, np.array(False))


def test_roi_pool_rounds_halves_as_tvm_does(tvm):
    text = (
        '@R.function\ndef main(x: R.Tensor((1, 1, 6, 6), "float32"), '
        'r: R.Tensor((12, 5), "float32")):'
        "\n    return R.vision.roi_pool(x, r, 2, 0.5)\n"
    )
    x = np.arange(36, dtype="float32").reshape(1, 1, 6, 6)
    regions = np.array([[0, k, k + 1, k + 9, 7] for k in range(-7, 5)], "float32")
    compiled = tvm.compile(tvm.IRModule({"main": tvm.script.from_source(text)}), "llvm")
    run = tvm.relax.VirtualMachine(compiled, tvm.cpu())["main"]
    expected = run(tvm.runtime.tensor(x), tvm.runtime.tensor(regions)).numpy()
    assert build(parse(text))(x, regions).tolist() == expected.tolist()


def test_tvms_objects_are_not_compared_as_if_they_were_ours(tvm):
    ours = parse(module("return x"))["main"]
    theirs = to_tvm(ours)
    for pair in ((theirs, to_tvm(ours)), (ours, theirs), ([theirs], [ours]), (theirs, theirs)):
        with pytest.raises(TypeError, match="from_tvm"):
            structural_equal(*pair)
    with pytest.raises(TypeError, match="from_tvm"):
        structural_hash(theirs)
