"""How soon `irloom lsp` answers an edit in a file of 2,000 lines, beside one full parse of it."""

import itertools
import json
import subprocess
import sys
from functools import partial
from textwrap import indent

from timing import best_times, print_table

from irloom.script import parse

HEAD = "from irloom.script import ir as I, relax as R, tirx as T\n"
KERNEL = """\
@T.prim_func(s_tir=True)
def kernel{0}(A: T.Buffer((8, 8), "float32"), B: T.Buffer((8, 8), "float32")):
    C = T.sblock_alloc_buffer((8, 8), "float32")
    for i, j, k in T.grid(8, 8, 8):
        with T.sblock("product"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                C[vi, vj] = 0.0
            C[vi, vj] += A[vi, vk] * A[vk, vj]
    for i, j in T.grid(8, 8):
        with T.sblock("scale"):
            vi, vj = T.axis.remap("SS", [i, j])
            B[vi, vj] = T.max(C[vi, vj], {0}.0)

"""
COUNT = 140
TENSOR = 'R.Tensor((8, 8), "float32")'
KERNELS = "".join(map(KERNEL.format, range(COUNT)))
CALLS = "".join(f"    x = R.call_tir(Module.kernel{k}, (x,), {TENSOR})\n" for k in range(COUNT))
MAIN = f"@R.function\ndef main(x: {TENSOR}):\n{CALLS}    return x\n"
FILES = {
    "separate functions": f"{HEAD}{KERNELS}all = {', '.join(f'kernel{k}' for k in range(COUNT))}\n",
    "one module": f"{HEAD}@I.ir_module\nclass Module:\n{indent(KERNELS, '    ')}",
    "one module, whose `main` calls all": (
        f"{HEAD}@I.ir_module\nclass Module:\n{indent(KERNELS + MAIN, '    ')}"
    ),
}
EDITS = {"valid": "{}.5", "mistake": "nope{}", "syntax error": "{} +* "}


class Editor:
    def __init__(self, server):
        self.server = server
        self.numbers = itertools.count(1)
        self.send("initialize", {"capabilities": {}}, id=0)
        self.receive()

    def send(self, method, params, **more):
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self.server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.server.stdin.flush()

    def receive(self):
        lines = iter(lambda: self.server.stdout.readline().strip(), b"")
        headers = dict(line.split(b":", 1) for line in lines)
        return json.loads(self.server.stdout.read(int(headers[b"Content-Length"])))

    def open(self, text):
        document = {"uri": "file:///a.py", "languageId": "python", "version": 0, "text": text}
        self.send("textDocument/didOpen", {"textDocument": document})
        assert self.receive()["params"]["diagnostics"] == []

    def edit(self, text, kind):
        version = next(self.numbers)
        change = {"text": text.replace(" 70.0", f" {EDITS[kind].format(version)}")}
        document = {"uri": "file:///a.py", "version": version}
        self.send("textDocument/didChange", {"textDocument": document, "contentChanges": [change]})
        assert len(self.receive()["params"]["diagnostics"]) == (kind != "valid")


def main():
    rows = []
    command = [sys.executable, "-m", "irloom", "lsp"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        editor = Editor(server)
        for name, text in FILES.items():
            editor.open(text)
            edits = {kind: partial(editor.edit, text, kind) for kind in EDITS}
            times = best_times({"parse": partial(parse, text), **edits}, rounds=7)
            rows.append((name, text.count("\n"), *(times[k] / times["parse"] for k in EDITS)))
    print_table(("file", "lines", *(f"{kind} / parse" for kind in EDITS)), rows)


if __name__ == "__main__":
    main()
