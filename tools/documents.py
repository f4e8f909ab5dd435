"""Files as the command line reads and writes them: Python, TVMScript text and notebooks."""

from __future__ import annotations

import io
import json
import os
import re
import sys
import tokenize
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..ir.archive.files import replace_file
from ..ir.display.diagnostics import error
from ..ir.display.terminal import escaped
from ..ir.span import Span
from ..parser.driver import decoding, read_source
from .cells import split_lines

STANDARD_INPUT = "-"
SUFFIXES = (".py", ".ipynb", ".tvmscript")
_INSTALLED = ("__pycache__", "node_modules", "site-packages", "dist-packages")
_SIGNS_OF_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")
_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[][{}]', re.DOTALL)
_AFTER_KEY = re.compile(r"\s*:\s*")


def files_under(paths: Iterable[str | os.PathLike[str]]) -> list[str]:
    """The files named, and those of known kinds in the folders named. Each comes once."""
    found: dict[object, str] = {}
    for path in map(os.fsdecode, paths):
        if path != STANDARD_INPUT:
            os.stat(path)
        for name in _walk(path) if os.path.isdir(path) else [path]:
            found.setdefault(name if name == STANDARD_INPUT else identity(name), name)
    return list(found.values())


def identity(path: str | os.PathLike[str]) -> object:
    """What all the names of one file have in common, hard links included."""
    status = os.stat(path)
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


def _walk(top: str) -> Iterator[str]:
    for folder, folders, files in os.walk(top):
        folders[:] = sorted(name for name in folders if not _is_machinery(folder, name))
        for name in sorted(files):
            path = os.path.normpath(os.path.join(folder, name))
            is_known = name.lower().endswith(SUFFIXES) and name[0] != "."
            if is_known and os.path.isfile(path) and not _links_to_installed(path):
                yield path


def _links_to_installed(path: str) -> bool:
    target = os.path.realpath(path) if os.path.islink(path) else ""
    return any(part in _INSTALLED for part in target.split(os.sep))


def _is_machinery(parent: str, name: str) -> bool:
    signs = (os.path.join(parent, name, sign) for sign in _SIGNS_OF_ENVIRONMENT)
    return name[0] == "." or name in _INSTALLED or any(map(os.path.exists, signs))


class Document:
    """A file, as the texts of its code: one, or one for each code cell of a notebook.

    Texts keep their line ends, and writing them back changes nothing else in the file.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        self.name = "<stdin>" if path == STANDARD_INPUT else path
        if path == STANDARD_INPUT:
            data = sys.stdin.buffer.read()
        else:
            with open(path, "rb") as file:
                data = file.read()
        self._data = data
        is_json = path.lower().endswith(".ipynb")
        with decoding(data, self.name):  # As `json` and `tokenize.open` do, but keeping line ends.
            lines = io.BytesIO(data).readline
            self.encoding = (
                json.detect_encoding(data) if is_json else tokenize.detect_encoding(lines)[0]
            )
            self.whole = data.decode(self.encoding)
        self.is_notebook = is_json or bool(re.match(r'\s*{\s*"', self.whole))
        self.texts = [self.whole]
        self.names = [self.name]
        if self.is_notebook:
            self._read_cells()

    def _read_cells(self) -> None:
        listed = self._listed_cells()
        self._positions = [k for k, cell in enumerate(listed) if cell.get("cell_type") == "code"]
        self.names = [f"{self.name}:cell {position + 1}" for position in self._positions]
        self.texts = []
        for position, name in zip(self._positions, self.names, strict=True):
            lines = listed[position].get("source", "")
            if not isinstance(lines, str | list) or not all(isinstance(x, str) for x in lines):
                raise self._not_a_notebook(f"the source of {name.rpartition(':')[2]} is not text")
            self.texts.append("".join(lines))

    def _listed_cells(self) -> list[dict[str, Any]]:
        try:
            notebook = json.loads(self.whole, strict=False)
        except json.JSONDecodeError as problem:
            raise self._not_a_notebook(problem.msg, problem.lineno, problem.colno) from None
        except RecursionError:
            raise self._not_a_notebook("it is nested too deeply") from None
        cells = notebook.get("cells") if isinstance(notebook, dict) else None
        if not isinstance(cells, list) or not all(isinstance(cell, dict) for cell in cells):
            raise self._not_a_notebook("it has no list of `cells`, as format 4 does")
        return cells if _is_in_python(notebook.get("metadata")) else []

    def _not_a_notebook(self, reason: str, line: int = 1, column: int = 1) -> Exception:
        at = Span(read_source(self.whole, self.name), line, column, line, column + 1)
        return error("bad-notebook", f"this is not a readable notebook: {reason}", at=at)

    def with_texts(self, texts: Sequence[str]) -> bytes:
        """The file's bytes, with these texts in place of its own."""
        whole = self._with_cells(texts) if self.is_notebook else texts[0]
        return whole.encode(self.encoding)

    def write(self, texts: Sequence[str]) -> None:
        """Raises `OSError`, and writes nothing, if the file has changed since it was read."""
        if self.path == STANDARD_INPUT:
            whole = self.with_texts(texts).decode(self.encoding)
            write_output(whole, self.encoding, exact=not sys.stdout.isatty())
        elif list(texts) != self.texts:
            data = self.with_texts(texts)
            replace_file(self.path, lambda file: file.write(data), expected=self._data)

    def release(self) -> None:
        """Let go of the contents of a file that will not be written."""
        self._data, self.whole, self.texts, self.names = b"", "", [], []

    def restore(self, texts: Sequence[str]) -> None:
        """Undo `write(texts)`."""
        replace_file(self.path, lambda file: file.write(self._data), self.with_texts(texts))

    def _with_cells(self, texts: Sequence[str]) -> str:
        places = dict(self._source_ranges())
        pieces, done = [], 0
        for position, old, new in zip(self._positions, self.texts, texts, strict=True):
            if new != old:
                start, end = places[position]
                is_compact = self.whole[start - 1] == ":"
                pieces += [self.whole[done:start], _as_json(new, self.whole[start:end], is_compact)]
                done = end
        return "".join([*pieces, self.whole[done:]])

    def _source_ranges(self) -> Iterator[tuple[int, tuple[int, int]]]:
        """By cell, where its `source` is written. `json` alone would lay the file out anew."""
        depth, position, in_cells = 0, -1, False
        for token in _JSON_TOKEN.finditer(self.whole):
            text = token[0]
            if text in "[{":
                depth += 1
                position += in_cells and depth == 3
            elif text in "]}":
                depth -= 1
            elif depth in (1, 3) and (colon := _AFTER_KEY.match(self.whole, token.end())):
                if depth == 1:
                    in_cells = text == '"cells"'
                elif in_cells and text == '"source"':
                    end = json.JSONDecoder(strict=False).raw_decode(self.whole, colon.end())[1]
                    yield position, (colon.end(), end)


def _is_in_python(metadata: object) -> bool:
    """A notebook that does not name its language is taken to be."""
    for section, key in (("kernelspec", "language"), ("language_info", "name")):
        entries = metadata.get(section) if isinstance(metadata, dict) else None
        if isinstance(entries, dict) and isinstance(entries.get(key), str):
            return "python" in entries[key].lower()
    return True


def write_output(text: str, encoding: str, exact: bool) -> None:
    """Write a file's text to standard output in its own encoding, whatever the locale's is."""
    if not exact:
        text = re.sub("\r(?!\n)", r"\\r", escaped(text, keep="\t\n\r\f"))
    if sys.stdout.isatty():
        sys.stdout.write(text)
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode(encoding, "backslashreplace"))


def _as_json(text: str, like: str, is_compact: bool) -> str:
    """A cell's source, written in the manner of the old one."""
    in_ascii = like.isascii()
    if not like.startswith("["):
        return json.dumps(text, ensure_ascii=in_ascii)
    inside = like[1:-1]
    before, after = inside[: len(inside) - len(inside.lstrip())], inside[len(inside.rstrip()) :]
    lines = (json.dumps(line, ensure_ascii=in_ascii) for line in split_lines(text))
    comma = "," + (before or ("" if is_compact else " "))
    return f"[{before}{comma.join(lines)}{after}]"
