"""`upgrade` follows a language through the user's modules, and changes those together."""

import pytest

from irloom.tools.documents import Document

IMPORT = "from tvm.script import tir as T\n"
KERNEL = "@T.prim_func\ndef f(A: T.Buffer((1,))):\n    x = A[0]\n    A[0] = x\n"
UPGRADED = KERNEL.replace("func", "func(s_tir=True)").replace("x =", "x: T.let =")


@pytest.mark.parametrize(
    ("head", "others"),
    [
        ("from common import T\n", {"app/common.py": IMPORT}),
        ("from common import *\n", {"common.py": IMPORT}),
        ("from .common import T\n", {"app/common.py": IMPORT}),
        ("from . import T\n", {"app/__init__.py": IMPORT}),
        ("from ..lib import *\n", {"lib/__init__.py": "from .a import *", "lib/a.py": IMPORT}),
        ("from lib.a import T\n", {"src/lib/__init__.py": "", "src/lib/a.py": IMPORT}),
        ("import common\nT = common.T\n", {"common.py": IMPORT}),
        ("from a import L as T\n", {"a.py": "import tvm\nL = tvm.script.tir\n"}),
        ("from a import tir as T\n", {"a.py": "from tvm.script import tir\n"}),
        ("from a import *\n", {"a.py": "from b import *", "b.py": "from a import *\n" + IMPORT}),
    ],
)
def test_a_language_is_followed_through_other_files(irloom, write, head, others):
    kernel = write("app/kernel.py", head + KERNEL)
    for name, text in others.items():
        write(name, text)
    assert irloom("upgrade", "--imports", "irloom", ".").status == 0
    assert kernel.read_text() == head + UPGRADED
    assert irloom("upgrade", "--check", ".").status == 0


def test_an_imported_file_keeps_the_names_that_it_binds(irloom, write):
    common = write("common.py", "from tvm.script import tir\n")
    kernel = write("kernel.py", "import common\n" + KERNEL.replace("T.", "common.tir."))
    assert irloom("upgrade", ".").status == 0
    assert common.read_text() == "from tvm.script import tirx as tir\n"
    assert kernel.read_text() == "import common\n" + UPGRADED.replace("T.", "common.tir.")


def test_a_decorator_with_arguments_and_a_starred_language_are_followed(irloom, write):
    write(
        "common.py", IMPORT + "from tvm.script.tir import *\nkernel = T.prim_func(private=True)\n"
    )
    body = "@kernel\ndef f(A):\n    with block():\n        x = A[0]\n"
    kernel = write("kernel.py", "from common import *\n" + body)
    assert irloom("upgrade", ".").status == 0
    assert "with sblock():\n        x: tirx.let = A[0]" in kernel.read_text()
    assert "from tvm.script import tirx\n" in kernel.read_text()


@pytest.mark.parametrize(
    ("named", "other"), [("common.py", "kernel.py"), ("kernel.py", "common.py")]
)
def test_half_of_a_pair_is_not_upgraded(irloom, write, named, other):
    texts = {"common.py": IMPORT, "kernel.py": "from common import T\n" + KERNEL}
    paths = {name: write(name, text) for name, text in texts.items()}
    result = irloom("upgrade", named)
    assert (result.status, other in result.err) == (1, True)
    assert {name: path.read_text() for name, path in paths.items()} == texts


def test_an_importer_that_cannot_be_read_holds_the_import_back(irloom, write):
    common = write("common.py", IMPORT)
    write("kernel.py", "from common import T\ndef (")
    assert (irloom("upgrade", ".").status, common.read_text()) == (2, IMPORT)


def test_an_edit_to_one_file_of_a_group_leaves_all_as_they_were(irloom, write, monkeypatch):
    common, kernel = write("common.py", IMPORT), write("k.py", "from common import T\n" + KERNEL)
    before, original = kernel.read_text(), Document.write

    def save_in_editor(document, texts):
        common.write_text(IMPORT + "# edited\n")
        original(document, texts)

    monkeypatch.setattr(Document, "write", save_in_editor)
    result = irloom("upgrade", ".")
    assert (result.status, "common.py: it changed meanwhile" in result.err) == (2, True)
    assert (common.read_text(), kernel.read_text()) == (IMPORT + "# edited\n", before)


@pytest.mark.parametrize("head", ["from far import T", "from far import *", "T = load()"])
def test_a_language_that_cannot_be_traced_is_reported(irloom, write, head):
    write("kernel.py", f"{head}\n{KERNEL}")
    result = irloom("upgrade", ".")
    assert (result.status, "kernel.py:2:1: " in result.err) == (1, True)


def test_a_kernel_behind_a_wrapper_is_reported_as_not_converted(irloom, write):
    wrapper = "def kernel(function):\n    return T.prim_func(function)\n"
    write("kernel.py", IMPORT + wrapper + KERNEL.replace("@T.prim_func", "@kernel"))
    result = irloom("upgrade", "kernel.py")
    assert result.status == 1 and "were not converted" in result.err + result.out
