"""The sanitizer's errors, made from the numbers that a failed guard hands over."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...ir.display.diagnostics import DiagnosticError, error
from ...ir.site import Place
from ..core import nodes as core
from ..core.markers import Access, Launch
from ..core.nodes import Expr
from ..threads.faults import coordinates, digits
from .stamps import MOST_SITES, rank_of, site_of


@dataclass(slots=True)
class Site:
    """An access, with the parallel loops around it. Only the last may be a launch."""

    access: Access
    loops: tuple[core.Loop, ...]

    @property
    def launch(self) -> Launch | None:
        last = self.loops[-1] if self.loops else None
        return last if isinstance(last, Launch) else None

    def values(self) -> list[Expr]:
        """The indices, turns and thread of the access, in the order that `moment` takes."""
        found: list[Expr] = [*self.access.indices, *(loop.var for loop in self.loops)]
        if launch := self.launch:
            found += [launch.rank, *(axis.extent for axis in (*launch.blocks, *launch.threads))]
        return found

    def moment(self, values: Sequence[int]) -> _Moment:
        rank = len(self.access.indices)
        end = rank + len(self.loops)
        thread, *extents = values[end : len(self.values())] or [0]
        return _Moment(values[:rank], list(values[rank:end]), thread, extents)

    def actor(self, moment: _Moment) -> str:
        """Who runs: a turn of each loop that `moment` has one for."""
        words = []
        for loop, turn in zip(self.loops, moment.turns, strict=False):
            if isinstance(loop, Launch):
                split = len(loop.blocks)
                block = coordinates(turn, moment.extents[:split])
                thread = coordinates(moment.thread, moment.extents[split:])
                words.append(f"thread {thread} of block {block}")
            else:
                words.append(f"turn {loop.var.name} = {turn}" if loop.var.name else f"turn {turn}")
        return " in ".join(reversed(words))

    @property
    def verb(self) -> str:
        access = self.access
        return "updates" if access.atomic else "reads" if access.value is None else "writes"


class _Moment(NamedTuple):
    indices: Sequence[int]
    turns: list[int]
    thread: int
    extents: Sequence[int]


def element(name: str, indices: Sequence[int]) -> str:
    return f"`{name}[{', '.join(map(str, indices)) or '()'}]`"


class Reports:
    def __init__(self) -> None:
        self.sites: list[Site] = []

    def add(self, site: Site) -> int:
        if len(self.sites) == MOST_SITES:
            message = f"the sanitizer takes kernels of up to {MOST_SITES} loads and stores"
            raise error("too-large", message, at=site.access.at)
        self.sites.append(site)
        return len(self.sites) - 1

    def unwritten(self, number: int, *values: int) -> DiagnosticError:
        site = self.sites[number]
        moment = site.moment(values)
        what, actor = element(site.access.name, moment.indices), site.actor(moment)
        subject = f"{actor} reads {what}" if actor else f"{what} is read"
        problem = error("uninitialized-read", f"{subject} before it is written", at=site.access.at)
        return problem.help("here it would be zero, but in TVM it is whatever the memory held")

    def race(self, number: int, depth: int, stamp: int, *values: int) -> DiagnosticError:
        """`values` are this site's, then the other access's turns of loops from `depth` on."""
        site, other = self.sites[number], self.sites[site_of(stamp)]
        now = site.moment(values)
        turns = [*now.turns[:depth], *values[len(site.values()) :]]
        then = now._replace(turns=turns + now.turns[len(turns) :], thread=rank_of(stamp))
        if other.launch is not site.launch:  # The extents of that launch are not at hand.
            then = then._replace(turns=then.turns[: len(other.loops) - bool(other.launch)])
        first, second = other.actor(then), site.actor(now)
        in_block = site.launch is not None and then.turns == now.turns
        what = element(site.access.name, now.indices)
        message = f"{second} {site.verb} {what}, which {first} {other.verb}"
        message += " too" * (site.verb == other.verb) + ", with no barrier between" * in_block
        problem = error("data-race", message, at=site.access.at)
        problem.note(f"{first} {other.verb} it here", at=other.access.at)
        if in_block and (site.verb, other.verb) != ("writes", "writes"):
            return problem.help("put a barrier between the two, such as `T.cuda.cta_sync()`")
        return problem.help("give each its own element, or use an atomic or a serial loop")


def incomplete(name: str, at: Place, position: int, *shape: int) -> DiagnosticError:
    indices = digits(position, shape)
    message = f"the kernel ends without writing {element(name, indices)}, which is in its output"
    return error("uninitialized-read", message, at=at).help(
        "`R.call_tir` hands a kernel fresh memory, so it must write every element"
    )
