"""The language server, through a real client."""

import asyncio
import json
import subprocess
import sys

import pytest

pytest_lsp = pytest.importorskip("pytest_lsp")
from lsprotocol import types  # noqa: E402

pytestmark = pytest.mark.asyncio(loop_scope="module")
COMMAND = pytest_lsp.ClientServerConfig(server_command=[sys.executable, "-m", "irloom", "lsp"])
MODULE = """\
from tvm.script import ir as I, relax as R, tirx as T

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def double(A: T.Buffer((3, 7), "float32"), B: T.Buffer((3, 7), "float32", scope="shared")):
        for i, j in T.grid(3, 7):
            with T.sblock("b"):
                vi, vj = T.axis.remap("SS", [i, j])
                half = T.float16(2)
                B[vi, vj] = A[vi, vj] * half

    @R.function
    def main(x: R.Tensor(("n", 5), "float32"), w: R.Tensor((5, "n * 2"), "float32")):
        cls = Module
        product = R.matmul(x, w)
        return R.call_tir(cls.double, (R.zeros((3, 7), "float32"),), R.Tensor((3, 7), "float32"))
"""
KERNEL = '@T.prim_func\ndef {}(A: T.Buffer((2,), "int32")):\n    A[0] = {}\n'
HEAD = "from irloom.script import tirx as T\n"


async def start(client, encoding):
    general = types.GeneralClientCapabilities(position_encodings=[encoding])
    notebooks = types.NotebookDocumentSyncClientCapabilities()
    capabilities = types.ClientCapabilities(
        general=general, notebook_document=types.NotebookDocumentClientCapabilities(notebooks)
    )
    answer = await client.initialize_session(types.InitializeParams(capabilities))
    assert answer.capabilities.position_encoding == encoding
    client.encoding = encoding


@pytest_lsp.fixture(config=COMMAND, scope="module", loop_scope="module")
async def client(lsp_client: pytest_lsp.LanguageClient):
    await start(lsp_client, "utf-16")
    yield
    await lsp_client.shutdown_session()


@pytest_lsp.fixture(config=COMMAND, loop_scope="module", params=["utf-8", "utf-16", "utf-32"])
async def any_client(request, lsp_client: pytest_lsp.LanguageClient):
    await start(lsp_client, request.param)
    yield
    await lsp_client.shutdown_session()


async def published(client, uri):
    async with asyncio.timeout(60):
        while uri not in client.diagnostics:
            await asyncio.sleep(0.005)
    return list(client.diagnostics.pop(uri))


class Buffer:
    """An unsaved text in the editor."""

    def __init__(self, client, path, text):
        self.client, self.text, self.uri = client, text, path.as_uri()
        self.id = types.TextDocumentIdentifier(self.uri)
        item = types.TextDocumentItem(self.uri, "python", 1, text)
        client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def at(self, part, offset=0):
        """The position of the last `part`."""
        *above, before = self.text[: self.text.rindex(part) + offset].split("\n")
        name = self.client.encoding
        width = int(name[4:]) // 8
        return types.Position(len(above), len(before.encode(name + "-le" * (width > 1))) // width)

    def range(self, part):
        return types.Range(self.at(part), self.at(part, len(part)))

    async def diagnostics(self):
        return await published(self.client, self.uri)

    async def replace(self, old, new):
        change = types.TextDocumentContentChangePartial(self.range(old), new)
        self.text = new.join(self.text.rsplit(old, 1))
        name = types.VersionedTextDocumentIdentifier(2, self.uri)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(name, [change]))
        return await self.diagnostics()

    async def hover(self, part, offset=0):
        params = types.HoverParams(self.id, self.at(part, offset))
        found = await self.client.text_document_hover_async(params)
        return found and "\n".join(found.contents.value.split("\n")[1:-1])

    async def definition(self, part, offset=0):
        params = types.DefinitionParams(self.id, self.at(part, offset))
        return (await self.client.text_document_definition_async(params)).range.start


async def test_positions_are_right_in_each_encoding(any_client, tmp_path):
    text = HEAD + "# \f\u2028\n" + KERNEL.format("f", 'len("é😋値") + größe')
    buffer = Buffer(any_client, tmp_path / "c++ café.py", text)
    assert [each.range for each in await buffer.diagnostics()] == [buffer.range("größe")]
    assert await buffer.replace("größe", "A[1]") == []
    assert await buffer.hover("A[1]") == 'A: T.Buffer((2,), "int32", scope="global")'


async def test_a_note_is_a_related_location(client, tmp_path):
    buffer = Buffer(client, tmp_path / "a.py", HEAD + KERNEL.format("f", "A[0, 0]"))
    (found,) = await buffer.diagnostics()
    (note,) = found.related_information
    assert (found.code, note.message) == ("wrong-rank", "declared here")
    assert (note.location.uri, note.location.range.start) == (buffer.uri, buffer.at("A: T"))
    (moved,) = await buffer.replace(HEAD, HEAD + "\n\n")
    assert moved.range == buffer.range("A[0, 0]")
    assert moved.related_information[0].location.range.start == buffer.at("A: T")


async def test_other_definitions_keep_their_errors_during_a_syntax_error(client, tmp_path):
    text = HEAD + KERNEL.format("f", "one") + KERNEL.format("g", "2") + KERNEL.format("h", "three")
    buffer = Buffer(client, tmp_path / "a.py", text)
    assert len(await buffer.diagnostics()) == 2
    found = await buffer.replace("= 2", "= T.max(2, ")
    assert [each.code for each in found] == ["undefined-name", "syntax-error", "undefined-name"]


@pytest.mark.parametrize(
    ("wrong", "old", "new", "is_sure"),
    [
        ("T.sqroot(1.0)", "sqroot", "sqrt", False),
        ("T.cast(1, 'itn32')", "itn32", "int32", False),
        ("T.alloc_local((1,), 'int32')[0] + AA[0]", "AA", "A", False),
        ("T.decl_buffer((1,), scop='local')[0]", "scop", "scope", False),
        ("T.cast(1, 'e5m2_float8')", "e5m2_float8", "float8_e5m2", True),
    ],
)
async def test_a_quick_fix_mends_a_spelling(client, tmp_path, wrong, old, new, is_sure):
    buffer = Buffer(client, tmp_path / "a.py", HEAD + KERNEL.format("f", wrong))
    (found,) = await buffer.diagnostics()
    params = types.CodeActionParams(buffer.id, found.range, types.CodeActionContext([found]))
    (action,) = await client.text_document_code_action_async(params)
    assert list(action.edit.changes[buffer.uri]) == [types.TextEdit(buffer.range(old), new)]
    assert action.is_preferred == is_sure


async def test_hover_gives_types_and_regions(client, tmp_path):
    buffer = Buffer(client, tmp_path / "a.py", MODULE)
    assert await buffer.diagnostics() == []
    assert await buffer.hover("half") == "half: float16"
    assert await buffer.hover("vj]") == "vj: int32"
    assert await buffer.hover("i, j in") == "i: int32"
    assert await buffer.hover("* half") == "float32"
    assert await buffer.hover("B[vi") == 'B: T.Buffer((3, 7), "float32", scope="shared")'
    assert await buffer.hover("sblock") == "T.reads(A[vi, vj])\nT.writes(B[vi, vj])"
    assert await buffer.hover("product") == 'product: R.Tensor((n, n * 2), "float32")'
    assert await buffer.hover("import") is None


async def test_hover_in_a_factory_shows_no_guess(client, tmp_path):
    text = f"{HEAD}from config import n, t\n@T.prim_func\ndef f(A: T.Buffer((n, 2), t)):\n"
    buffer = Buffer(
        client, tmp_path / "a.py", f"{text}    for i in range(n):\n        A[i, 0] = 1\n"
    )
    assert await buffer.diagnostics() == []
    assert await buffer.hover("A[") == 'A: T.Buffer((?, 2), ?, scope="global")'
    assert await buffer.hover("i, 0") is None


async def test_definitions_symbols_and_hints(client, tmp_path):
    buffer = Buffer(client, tmp_path / "a.py", MODULE)
    await buffer.diagnostics()
    assert await buffer.definition("cls.double", 6) == buffer.at("double(A")
    assert await buffer.definition("vj] *") == buffer.at("vj = ")
    assert await buffer.definition("n * 2") == buffer.at('n", 5')
    whole = types.Range(types.Position(0, 0), types.Position(99, 0))
    (hint,) = await client.text_document_inlay_hint_async(types.InlayHintParams(buffer.id, whole))
    assert (hint.position, hint.label) == (
        buffer.at(" = R.mat"),
        ': R.Tensor((n, n * 2), "float32")',
    )
    (module,) = await client.text_document_document_symbol_async(
        types.DocumentSymbolParams(buffer.id)
    )
    assert [each.name for each in (module, *module.children)] == ["Module", "double", "main"]


async def test_a_tvmscript_file_is_read_as_text(client, tmp_path):
    buffer = Buffer(client, tmp_path / "a.tvmscript", "N = [1]\n" + KERNEL.format("f", "A[N[0]]"))
    assert await buffer.diagnostics() == []
    assert await buffer.hover("]]", 2) == "int32"
    assert [each.code for each in await buffer.replace("[1]", "open('x')")] == ["not-allowed"]


async def test_a_notebooks_cells_share_names(client, tmp_path):
    texts = [f"!ls\n{HEAD}N = 1", "%%time\n" + KERNEL.format("f", "A[N, N]")]
    uri = (tmp_path / "my book.ipynb").as_uri()
    items = [
        types.TextDocumentItem(f"cell:my%20book#{k}", "python", 1, t) for k, t in enumerate(texts)
    ]
    cells = [types.NotebookCell(types.NotebookCellKind.Code, item.uri) for item in items]
    book = types.NotebookDocument(uri, "jupyter-notebook", 1, cells)
    client.notebook_document_did_open(types.DidOpenNotebookDocumentParams(book, items))
    (found,) = await published(client, items[1].uri)
    assert (found.code, found.range.start.line) == ("wrong-rank", 3)
    start = types.Range(types.Position(0, 0), types.Position(2, 1))
    edit = types.NotebookDocumentCellContentChanges(
        types.VersionedTextDocumentIdentifier(2, items[0].uri),
        [types.TextDocumentContentChangePartial(start, f"{HEAD}M")],
    )
    change = types.NotebookDocumentChangeEvent(
        cells=types.NotebookDocumentCellChanges(text_content=[edit])
    )
    name = types.VersionedNotebookDocumentIdentifier(2, uri)
    client.notebook_document_did_change(types.DidChangeNotebookDocumentParams(name, change))
    assert [each.code for each in await published(client, items[1].uri)] == ["undefined-name"]


async def test_closing_a_file_clears_its_diagnostics(client, tmp_path):
    buffer = Buffer(client, tmp_path / "a.py", HEAD + KERNEL.format("f", "nope"))
    assert await buffer.diagnostics()
    client.text_document_did_close(types.DidCloseTextDocumentParams(buffer.id))
    assert await buffer.diagnostics() == []


async def test_a_session_ends_cleanly():
    messages = [
        {"id": 1, "method": "initialize", "params": {"capabilities": {}}},
        {"id": 2, "method": "shutdown"},
        {"method": "exit"},
    ]
    bodies = [json.dumps({"jsonrpc": "2.0", **each}).encode() for each in messages]
    sent = b"".join(b"Content-Length: %d\r\n\r\n%s" % (len(body), body) for body in bodies)
    done = subprocess.run(COMMAND.server_command, input=sent, capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, b"")
