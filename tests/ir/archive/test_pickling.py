"""IR, errors and built code cross process boundaries whole."""

import copy
import io
import pickle
from importlib.util import find_spec
from pathlib import Path

import cloudpickle
import numpy as np
import pytest

from irloom import parse
from irloom.ir import IntImm, StringImm, assert_structural_equal, walk
from irloom.runtime import build
from irloom.script import DiagnosticError

PYTHON_MEMBER = """\
from irloom.script import ir as I, tirx as T

OFFSET = 40

@I.ir_module
class Hybrid:
    @I.pyfunc
    def count(self):
        return OFFSET + len(Hybrid)

    @T.prim_func
    def main(A: T.Buffer((1,), "int32")):
        A[0] = 1
"""


def again(value, pickler=pickle):
    return pickle.loads(pickler.dumps(value))


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_structure_and_spans_survive_every_protocol(module, assert_same, protocol):
    assert_same(pickle.loads(pickle.dumps(module, protocol)), module)


def test_cloudpickle_and_the_pure_python_pickler_agree(module, assert_same):
    assert_same(again(module, cloudpickle), module)
    assert_same(pickle.loads(pickle._dumps(module)), module)


def test_the_chain_of_inline_calls_is_kept(module):
    chains = {tuple(call.text for call in node.span.callers) for node in walk(again(module))}
    assert chains == {(), ("bump(B, vi)",)}


def test_untracked_nodes_stay_untracked(untracked_module):
    assert {node.span for node in walk(again(untracked_module))} == {None}


def test_length_costs_no_recursion(long_program):
    assert_structural_equal(again(long_program), long_program)


def test_parts_that_are_pickled_together_stay_shared(module):
    kernel = module["double"]
    params, body, whole = again((kernel.params, kernel.body, kernel))
    assert whole.body is body
    assert whole.params[0] is params[0]
    assert any(node is params[0] for node in walk(body))


def test_every_node_of_a_program_is_stored_once(module):
    nodes = list(walk(module))
    for order in (nodes, nodes[::-1]):
        copies = again(order)
        assert len({id(node) for node in walk(copies)}) == len(nodes)


def test_a_pickler_that_is_still_open_adds_nothing_to_other_pickles(module):
    part = module["double"].params[0]
    alone = pickle.dumps(part)
    stream = io.BytesIO()
    pickler = pickle.Pickler(stream)
    pickler.dump(module)
    assert len(pickle.dumps(part)) < len(alone) + 10
    pickler.dump(part)
    unpickler = pickle.Unpickler(io.BytesIO(stream.getvalue()))
    assert_structural_equal(unpickler.load(), module)
    assert unpickler.load().name == part.name


def test_copies_of_immutable_nodes_are_the_nodes(module):
    assert copy.copy(module) is module
    assert copy.deepcopy({"ir": [module]})["ir"][0] is module


def test_dtypes_and_operators_come_back_as_the_same_objects(module):
    for copied, node in zip(walk(again(module)), walk(module), strict=True):
        if isinstance(node, IntImm):
            assert copied.ty is node.ty
        assert getattr(copied, "op", None) is getattr(node, "op", None)


def test_a_new_process_imports_the_dialects_by_itself(module, tmp_path, python):
    (tmp_path / "module.pickle").write_bytes(pickle.dumps(module))
    program = "import pickle\nprint(ascii(pickle.load(open('module.pickle', 'rb')).script()))"
    assert python(program) == ascii(module.script())


@pytest.mark.parametrize("duplicate", [again, copy.copy, copy.deepcopy])
def test_an_error_keeps_its_diagnostics_and_notes(duplicate):
    with pytest.raises(DiagnosticError) as caught:
        parse("@T.prim_func\ndef f(A: T.Buffer((2,))):\n    A[0, 1] = 0\n    A[0] = nope\n")
    caught.value.add_note("while testing")
    copied = duplicate(caught.value)
    assert type(copied) is DiagnosticError
    assert str(copied) == str(caught.value)
    assert copied.diagnostics[1].span.text == "nope"
    assert copied.__notes__ == ["while testing"]


def test_a_node_made_in_python_keeps_its_callers_line():
    assert again(StringImm("x")).span.text == 'StringImm("x")'


def test_plain_pickle_finds_a_python_member_in_its_module(tmp_path, python):
    (tmp_path / "hybrid.py").write_text(PYTHON_MEMBER)
    python("import hybrid, pickle\npickle.dump(hybrid.Hybrid, open('m', 'wb'))")
    reader = "import pickle\nprint(pickle.load(open('m', 'rb'))['count'].function(None))"
    assert python(reader) == "42"


def test_cloudpickle_copies_a_python_member_that_uses_its_own_module(python):
    python(
        f"{PYTHON_MEMBER}\nimport cloudpickle, pickle\n"
        "cloudpickle.dump(Hybrid, open('copied', 'wb'))\npickle.dump(Hybrid, open('named', 'wb'))"
    )
    reader = (
        "import pickle\n"
        "copied, named = (pickle.load(open(name, 'rb'))['count'] for name in ('copied', 'named'))\n"
        "print(copied.function(None), named.function, named.source == copied.source)"
    )
    assert python(reader) == "42 None True"


def test_an_instance_of_a_python_module_keeps_its_methods_and_state(python):
    program = PYTHON_MEMBER.replace("Hybrid:", "Hybrid(BasePyModule):").replace(
        "len(Hybrid)", "self.extra"
    )
    printed = python(
        f"from irloom.script import BasePyModule\n{program}\n"
        "import cloudpickle, numpy, pickle\n"
        "running = Hybrid(backend='python')\nrunning.extra = 2\n"
        "running.add_python_function('size', len)\n"
        "for pickler in (pickle, cloudpickle):\n"
        "    twin, A = pickle.loads(pickler.dumps(running)), numpy.zeros(1, 'int32')\n"
        "    twin.main(A)\n    print(twin.count(), twin.size('abc'), A[0])"
    )
    assert printed == "42 3 1\n42 3 1"


@pytest.mark.parametrize("duplicate", [again, copy.copy, copy.deepcopy])
def test_a_built_module_and_its_functions_run_after_copying(module, duplicate):
    built = build(module, "python")
    x = np.array([0.0, 1.0, 2.0], "float32")
    out = np.zeros(3, "float32")
    duplicate(built["double"])(x, out)
    assert np.isinf(out).all()
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(duplicate(built)(x), built(x))


@pytest.mark.parametrize("backend", ["python", "auto"])
def test_dask_tells_built_code_apart_by_its_program(module, require, backend):
    require(find_spec("dask"), "dask is not installed")
    from dask.tokenize import tokenize

    first, second = build(module, backend), build(module, backend)
    things = (first, second, first["double"], second["double"], first["main"])
    a, b, c, d, e = (tokenize(thing, ensure_deterministic=True) for thing in things)
    assert (a, c) == (b, d)
    assert len({a, c, e}) == 3


def test_a_jit_function_from_main_runs_natively_in_another_process(python, require):
    require(find_spec("dask"), "dask is not installed")
    python(
        "import cloudpickle, os\nfrom dask.tokenize import tokenize\nfrom irloom import jit\n"
        "@jit(strict=True)\ndef triangle(n):\n    total = 0\n    for k in range(n + 1):\n"
        "        total += k\n    return total\n"
        "triangle(3)\ntokenize(triangle, ensure_deterministic=True)\n"
        "cloudpickle.dump(triangle, open('f', 'wb'))\nos.remove(__file__)",
        name="writer.py",
    )
    reader = "import pickle\nf = pickle.load(open('f', 'rb'))\nprint(f(4), f.stats.fallbacks)"
    assert python(reader) == "10 0"


def test_a_kernel_from_main_runs_on_dask_workers_and_errors_keep_their_line(python, require):
    require(find_spec("distributed"), "dask is not installed")
    example = Path(__file__).parents[3] / "examples" / "plot_dask.py"
    printed = python(example.read_text(encoding="utf-8"))
    assert "equal to NumPy: True" in printed
    assert "ran in this process: False" in printed
    assert "IndexError" in printed
    assert "Out[i] = Table[Codes[i]]" in printed
