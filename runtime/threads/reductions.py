"""Finds the blocks whose reduce axes run across threads.

The threads of a phase run in order, so such a block is right as it is written, provided that they
all update the same memory.
"""

from __future__ import annotations

from ...ir.tirx import nodes
from ...ir.traversal import walk


class ThreadReductions:
    """The reductions across threads in a kernel with regular launches. Nodes go by `id`."""

    def __init__(self, body: nodes.Stmt | None = None) -> None:
        self.blocks: set[int] = set()
        self.axes: dict[int, set[str]] = {}
        """For each buffer that such a block writes, the thread axes that it is reduced along."""
        self._follows: dict[int, set[str]] = {}
        for node in walk(body):
            if type(node) is nodes.For and node.thread_binding:
                tag = node.thread_binding.thread_tag
                if not tag.startswith("block") and getattr(node.extent, "value", None) != 1:
                    self._follows[id(node.loop_var)] = {tag}
            elif type(node) is nodes.Bind:
                self._follows[id(node.var)] = self._axes_of(node.value)
            elif type(node) is nodes.SBlockRealize:
                self._note(node)

    def _axes_of(self, value: object) -> set[str]:
        return {tag for part in walk(value) for tag in self._follows.get(id(part), ())}

    def _note(self, node: nodes.SBlockRealize) -> None:
        reduced: set[str] = set()
        for axis, value in zip(node.block.iter_vars, node.iter_values, strict=True):
            tags = self._follows[id(axis.var)] = self._axes_of(value)
            if axis.iter_type == "reduce":
                reduced |= tags
        for region in node.block.writes if reduced else ():
            self.blocks.add(id(node.block))
            self.axes.setdefault(id(region.source), set()).update(reduced)
