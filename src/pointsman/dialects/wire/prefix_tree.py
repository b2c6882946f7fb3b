"""A bounded tree of byte strings, in which a path spells the start of a text that was seen before."""

from bisect import bisect_left, bisect_right
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from operator import attrgetter
from threading import Lock
from typing import Any, Generic, Protocol, TypeVar

_WIRE = attrgetter("wire")
_PROBES = (4096, 128 * 1024, 2**63)
"""How much of a text is copied to find it among a node's children: no more than tells it from the others."""


class Node(Hashable, Protocol):
    """A piece of text, and whatever is kept with it."""

    wire: bytes

    def weight(self) -> int:
        """Roughly the bytes of memory that it holds now."""


N = TypeVar("N", bound=Node)


class PrefixTree(Generic[N]):
    """Nodes under roots of any name. Only equal bytes match. Past `max_bytes`, the leaves unused for longest go.

    It is safe between threads.
    """

    def __init__(self, max_bytes: int) -> None:
        self.weight = 0
        self._max_bytes = max_bytes
        self._lock = Lock()
        self._children: dict[Hashable, list[N]] = {}  # By parent, and sorted by their bytes.
        self._nodes: OrderedDict[N, tuple[Hashable, int]] = OrderedDict()  # With parent and weight; the oldest first.

    def match(self, root: Hashable, text: bytes, start: int) -> list[N]:
        """The path from `root` whose nodes `text` repeats from `start` on."""
        path: list[N] = []
        with self._lock:
            children = self._children.get(root)
            while children and (node := _repeated(children, text, start)):
                path.append(node)
                start += len(node.wire)
                children = self._children.get(node)
        return path

    def keep(self, root: Hashable, path: Sequence[N], new: Sequence[N]) -> list[N]:
        """Extends a matched `path` by `new`, and marks it all as just used. A node that is already there stays."""
        kept = list(path)
        with self._lock:
            if not all(map(self._nodes.__contains__, kept)):  # Another thread has pushed one out, or merged it.
                return [*kept, *new]
            for node in new:
                kept.append(self._add(kept[-1] if kept else root, node))
            for node in reversed(kept):  # A parent is then never older than its children.
                self._nodes.move_to_end(node)
            self._evict()
        return kept

    def merge(self, line: Sequence[N], least: int, join: Callable[[Sequence[N]], N]) -> list[N]:
        """Merges the nodes at the end of `line`, a part of a path, and returns what the line then is.

        `join` makes one node of those after the last branch. Fewer than `least` are left as they are.
        """
        with self._lock:
            if not all(map(self._nodes.__contains__, line)):
                return list(line)
            first = len(line) - 1
            while first and len(self._children[line[first - 1]]) == 1:
                first -= 1
            if len(old := line[first:]) < least:
                return list(line)
            merged = join(old)
            parent, _ = self._nodes[old[0]]
            if self._add(parent, merged) is not merged:  # A sibling has the same bytes, and children of its own.
                return list(line)
            for child in self._children.get(old[-1], ()):
                self._nodes[child] = (merged, self._nodes[child][1])
            if old[-1] in self._children:
                self._children[merged] = self._children.pop(old[-1])
            for node in reversed(old):
                self._remove(node)
            ancestor: Any = merged
            while ancestor in self._nodes:  # A parent is never older than its children.
                self._nodes.move_to_end(ancestor)
                ancestor = self._nodes[ancestor][0]
            return [*line[:first], merged]

    def reweigh(self, node: N) -> None:
        """Counts `node` at its present weight."""
        with self._lock:
            if entry := self._nodes.get(node):
                self._nodes[node] = (entry[0], weight := node.weight())
                self.weight += weight - entry[1]
                self._evict()

    def _add(self, parent: Hashable, node: N) -> N:
        siblings = self._children.setdefault(parent, [])
        place = bisect_left(siblings, node.wire, key=_WIRE)
        if place < len(siblings) and siblings[place].wire == node.wire:
            return siblings[place]
        siblings.insert(place, node)
        self._nodes[node] = (parent, weight := node.weight())
        self.weight += weight
        return node

    def _evict(self) -> None:
        while self.weight > self._max_bytes:
            self._remove(next(iter(self._nodes)))

    def _remove(self, leaf: N) -> None:
        parent, weight = self._nodes.pop(leaf)
        self.weight -= weight
        siblings = self._children[parent]
        del siblings[bisect_left(siblings, leaf.wire, key=_WIRE)]
        if not siblings:
            del self._children[parent]


def _repeated(children: list[N], text: bytes, start: int) -> N | None:
    """A child whose bytes `text` repeats from `start`."""
    if len(children) == 1:
        return children[0] if text.startswith(children[0].wire, start) else None
    for length in _PROBES:
        probe = text[start : start + length]
        place = bisect_right(children, probe, key=_WIRE)
        for child in reversed(children[max(place - 1, 0) : place + 1]):
            if text.startswith(child.wire, start):
                return child
        if place == len(children) or not children[place].wire.startswith(probe):
            break
    return None
