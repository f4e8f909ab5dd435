"""Targets keep what was written, in one spelling."""

import pickle

import pytest

from irloom.ir.display.diagnostics import DiagnosticError
from irloom.ir.target import VDevice, make_target


def test_equal_spellings_give_equal_targets():
    spellings = ["c", {"kind": "c"}, '{"kind": "c"}', {"keys": ["cpu"], "tag": "", "kind": "c"}]
    assert len({make_target(spelling) for spelling in spellings}) == 1
    assert make_target("cuda", host="c") == make_target({"kind": "cuda", "host": {"kind": "c"}})
    assert make_target("cuda", host="c") != make_target("cuda")


@pytest.mark.parametrize(
    "config",
    [
        "nvidia/nvidia-a100",
        {"tag": "nvidia/nvidia-a100", "max_num_threads": 1024, "host": "c"},
        {"kind": "cuda", "arch": "sm_80", "max_num_threads": 1024, "keys": ["cuda", "gpu"]},
        {"kind": "llvm", "mattr": ["+avx2"], "fast-math": True, "device": "x", "keys": ["cpu"]},
    ],
)
def test_tvm_reads_the_spelling_as_the_same_target(tvm, config):
    target = make_target(config)
    tvm.ir.assert_structural_equal(tvm.target.Target(target.spelling()), tvm.target.Target(config))


def test_a_device_survives_pickling():
    device = VDevice({"kind": "cuda", "host": "llvm"}, 1, "shared")
    assert pickle.loads(pickle.dumps(device)) == device


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("cudaa", "did you mean `cuda`"),
        ("llvm -mcpu=skylake", "give options in a dict"),
        ({"mcpu": "skylake"}, 'needs a "kind"'),
        ("{oops", "not valid JSON"),
        (3, "not an int"),
    ],
)
def test_a_bad_target_is_refused_with_the_cause(config, words):
    with pytest.raises(DiagnosticError, match=words):
        make_target(config)
