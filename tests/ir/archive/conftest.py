"""Programs and comparisons for the tests of archives and pickles."""

import json
import struct
import subprocess
import sys
import zipfile

import pytest

from irloom import parse
from irloom.ir import assert_structural_equal, save, walk

TEXT = """\
@T.inline
def bump(A, i):
    A[i] = A[i] * 2.0 + T.float32("inf")  # größer

@I.ir_module
class Shop:
    @T.prim_func(s_tir=True, private=True)
    def double(a: T.handle, b: T.handle):
        n = T.int64()
        A = T.match_buffer(a, (n,))
        B = T.match_buffer(b, (n,))
        for i in T.serial(n, annotations={"order": [0, [1, 2]], "note": "é"}):
            with T.sblock("copy"):
                vi = T.axis.remap("S", [i])
                B[vi] = T.exp(A[vi])
                bump(B, vi)

    @R.function
    def main(x: R.Tensor((3,), "float32")):
        y = R.call_tir(Shop.double, (x,), out_ty=R.Tensor((3,), "float32"))
        return R.nn.softmax(y + R.const([1.5, -0.0, 3.0], "float32"), axis=0)
"""


@pytest.fixture(scope="session")
def module():
    return parse(TEXT, filename="shop.py")


@pytest.fixture(scope="session")
def untracked_module():
    return parse(TEXT, track_span=False)


@pytest.fixture(scope="session", params=["sum", "branches", "statements"])
def long_program(request):
    body = {
        "sum": f"    A[0] = {' + '.join(['A[1]'] * 2000)}\n",
        "branches": "    if A[0] == 0:\n        A[1] = 0\n"
        + "".join(f"    elif A[0] == {k}:\n        A[1] = {k}\n" for k in range(1, 500)),
        "statements": "".join(f"    A[0] += {k}\n" for k in range(10_000)),
    }[request.param]
    return parse(f'@T.prim_func\ndef main(A: T.Buffer((4,), "int32")):\n{body}')


@pytest.fixture(scope="session")
def assert_same():
    """Asserts equal structure, sharing, names, spans and source text."""

    def facts(root):
        return [
            (type(node), getattr(node, "name", None), node.span, node.span and node.span.text)
            for node in walk(root)
        ]

    def check(copy, original):
        assert copy is not original
        assert_structural_equal(copy, original)
        assert facts(copy) == facts(original)

    return check


@pytest.fixture
def python(tmp_path):
    """Runs a script in a new process, in `tmp_path`, and gives what it printed."""

    def run(text, name="program.py"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        done = subprocess.run(
            [sys.executable, name], cwd=tmp_path, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


class Opened:
    """An archive taken apart as the documentation describes it, to be edited and written back."""

    COLUMNS = ("rows", "operands", "places", "spans")

    def __init__(self, path):
        self.path = path
        with zipfile.ZipFile(path) as zipped:
            self.members = {name: zipped.read(name) for name in zipped.namelist()}
        self.header = json.loads(self.members["irloom.json"])
        code = {2: "<H", 4: "<I"}[self.header["width"]]
        numbers = [number for (number,) in struct.iter_unpack(code, self.members["table.bin"])]
        for name, length in zip(self.COLUMNS, self.header["lengths"], strict=True):
            setattr(self, name, numbers[:length])
            del numbers[:length]

    def respell(self, old, new):
        assert any(old in kind for kind in self.header["kinds"])
        self.header["kinds"] = [kind.replace(old, new) for kind in self.header["kinds"]]

    def add_row(self, kind, *operands):
        """Gives the new row's index. The last row is the root."""
        if kind not in self.header["kinds"]:
            self.header["kinds"].append(kind)
        self.rows.append(self.header["kinds"].index(kind))
        self.operands += operands
        return len(self.rows) - 1

    def write(self, **header):
        columns = [getattr(self, name) for name in self.COLUMNS]
        numbers = [number for column in columns for number in column]
        header = {**self.header, "width": 4, "lengths": list(map(len, columns)), **header}
        self.members["irloom.json"] = json.dumps(header).encode()
        self.members["table.bin"] = struct.pack(f"<{len(numbers)}I", *numbers)
        with zipfile.ZipFile(self.path, "w") as zipped:
            for name, contents in self.members.items():
                zipped.writestr(name, contents)
        return self.path


@pytest.fixture
def opened(tmp_path):
    """`opened(ir)` saves it and takes the file apart."""

    def take_apart(ir):
        save(ir, tmp_path / "edited.irl")
        return Opened(tmp_path / "edited.irl")

    return take_apart
