"""Random kernels that are also plain Python, made of everything that the two could read apart."""

import random

PRELUDE = """\
import dataclasses
from functools import partial

@dataclasses.dataclass
class Box:
    item: object

def keep(value):
    return lambda: value

def add(a, b):
    return a + b

def twice(value):
    return value + value

def logged(value):
    T.call_extern("int32", "note", 7)
    return value

def push(items, value):
    items.append(value)

def price(code):
    return {0: 10, 1: 20}.get(code, 5)

ticks = [0]
def tick():
    ticks[0] += 1
    return ticks[0]

@T.inline
def relu(x):
    if x < 0:
        x = 0
    return x

@T.inline
def stepped(x):
    x = x + 3
    return x * 2

@T.inline
def put(B, a, b):
    B[0] = b
    B[1] = a

@T.inline
def bumped(B):
    B[2] = B[2] + 1
    return B[2]

x0 = 100  # Globals that the kernel's own names hide.
i0 = 200
"""
DTYPES = {"I": "int32", "J": "int32", "F": "float32", "D": "float64", "L": "int64", "U": "uint32"}
# Every value is exact in its own type and in any wider one, but not in a narrower one.
INPUTS = {
    "I": [3, -1, 4, 2],
    "J": [0, 2, -5, 1],
    "F": [0.5, -1.25, 3.0, 0.75],
    "D": [2.0**30 + 0.125, -0.5, 2.0**29 + 0.25, 1.5],
    "L": [2**40 + 1, -3, 2**35, 5],
    "U": [7, 0, 2**31 + 5, 3],
}


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        # An int64 beside a float32 is float32 here, as in TVM, so a kernel has one or the other.
        self.has_floats = self.random.random() < 0.6
        self.buffers = ["I", "J", "F", "D"] if self.has_floats else ["I", "J", "L", "D"]
        self.lines = []
        self.count = 0
        self.loops = 0

    def pick(self, *options):
        return self.random.choice(options)

    def fresh(self, stem):
        self.count += 1
        return f"{stem}{self.count - 1}"

    def named(self, scope, kind):
        found = [name for name, each in scope.items() if each == kind]
        return self.random.choice(found) if found else None

    def index(self, scope):
        if (variable := self.named(scope, "index")) and self.random.random() < 0.6:
            return variable
        if self.random.random() < 0.06:
            return 'T.call_extern("int32", "note", 1) % 4'
        return self.pick("0", "1", "2", "3", "J[1] % 4")

    def load(self, scope):
        return f"{self.pick(*self.buffers)}[{self.index(scope)}]"

    def atom(self, scope):
        roll = self.random.random()
        if roll < 0.45 and scope:
            name = self.random.choice(list(scope))
            forms = {
                "box": f"{name}.item",
                "thunk": f"{name}()",
                "list": self.pick(f"{name}[0]", f"{name}[-1]", f"sum({name})", f"len({name})"),
                "dict": self.pick(f'{name}["a"]', f"len({name})"),
                "iterator": f"next({name})",
                "sentinel": f"(0 if {name} is None else {name})",
            }
            return forms.get(scope[name], name)
        if roll < 0.82:
            return self.load(scope)
        if roll < 0.86:
            return f'T.call_extern("int32", "note", {self.pick(2, 3, "I[0] % 8")})'
        return self.pick("1", "2", "0.5" if self.has_floats else "3", "0")

    def value(self, scope, depth=2):
        if depth == 0 or self.random.random() < 0.35:
            return self.atom(scope)
        a, b = (self.value(scope, depth - 1) for _ in range(2))
        if self.random.random() < 0.01:
            return self.pick("tick()", f"price({a})", f"({a}, {b})[isinstance({a}, int)]")
        return self.pick(
            *(f"({a} + {b})", f"({a} - {b})", f"({a} + {b})", f"({a} * 2)", f"max({a}, {b})"),
            *(f"min({a}, {b})", f"({a} if {self.test(scope, depth - 1)} else {b})", f"abs({a})"),
            *(f"twice({a})", f"add(b={a}, a={b})", f"logged({a})", f"relu({a})", f"stepped({a})"),
            *("bumped(I)", f"[{a}, {b}][1]", f"sum(v for v in ({a}, {b}))", f"int({a})"),
        )

    def test(self, scope, depth=1):
        a, b = self.value(scope, depth), self.atom(scope)
        index = self.index(scope)
        return self.pick(
            *(f"{a} > {b}", f"{a} < {b}", f"{a} > {b}", f"0 < {a} < 4", f"{a} in (1, 2, {b})"),
            *(f"{a} > 0 and {b} > 0", f"{a} > 2 or {b} < 1", f"({index}, {b}) == (1, 2)"),
            *(f"{index} in {{0, 2}}", f"U[{index}] > {self.pick('I', 'J')}[1]"),
            f"I.shape[0] in {{4, 8}} and {a} != {b}",
        )

    def simple(self, scope):
        scalar, items, table = (self.named(scope, kind) for kind in ("scalar", "list", "dict"))
        a, b = self.value(scope), self.value(scope, 1)
        roll = self.random.randrange(20)
        if roll < 3:
            literal = self.pick("0", "0.0", "1", "True" if self.random.random() < 0.2 else "2")
            return self.declare(scope, "x", "scalar", self.pick(literal, literal, a))
        if roll < 7 and scalar:
            other = self.named(scope, "scalar")
            swap = f"{scalar}, {other} = {other}, {b}"
            return self.pick(f"{scalar} += {a}", f"{scalar} = {a}", f"{scalar} += {b}", swap)
        if roll < 11:
            return self.declare(
                scope,
                "kept",
                *self.pick(
                    *(("box", f"Box({a})"), ("thunk", f"keep({a})"), ("list", f"[{a}, {b}]")),
                    *(("thunk", f"partial(add, {a}, 1)"), ("thunk", f"lambda v={a}: v")),
                    *(("dict", f'{{"a": {a}}}'), ("list", items or "[1]"), ("sentinel", "None")),
                    *(("iterator", "iter(range(99))"), ("thunk", f"lambda: {b}")),
                ),
            )
        if roll == 11 and items:
            return self.pick(f"{items}.append({b})", f"push({items}, {b})", f"{items}.reverse()")
        if roll == 12 and table:
            return f"{table}.update({self.pick('a', 'b')}={b})"
        if roll == 13 and (sentinel := self.named(scope, "sentinel")):
            return f"{sentinel} = {b}"
        if roll == 14:
            return f"put({self.pick(*self.buffers)}, {a}, {b})"
        if roll == 15:
            return f"{self.load(scope)}, {self.load(scope)} = {a}, {b}"
        wide = f"{self.buffers[self.pick(2, 3, 3)]}[{self.index(scope)}]"
        return f"{self.pick(wide, wide, self.load(scope))} {self.pick('=', '=', '+=')} {a}"

    def declare(self, scope, stem, kind, value):
        name = self.fresh(stem)
        scope[name] = kind
        return f"{name} = {value}"

    def block(self, scope, indent, size):
        scope = dict(scope) if indent > 1 else scope
        for _ in range(size):
            roll = self.random.random() if indent < 3 else 1
            if roll < 0.1:
                self.emit(indent, f"if {self.test(scope)}:")
                self.block(scope, indent + 1, self.pick(1, 2))
                if self.random.random() < 0.4:
                    self.emit(indent, self.pick("else:", f"elif {self.test(scope)}:"))
                    self.block(scope, indent + 1, 1)
            elif roll < 0.22:
                name = self.fresh("i")
                over = self.pick("range(3)", "range(3)", "range(J[1] % 4)", "range(3, 0, -1)")
                self.emit(indent, f"for {name} in {over}:")
                self.block(scope | {name: "index"}, indent + 1, self.pick(1, 2, 3))
                if self.random.random() < 0.15:
                    self.emit(
                        indent + 1, f"if {self.test(scope)}: {self.pick('break', 'continue')}"
                    )
            elif roll < 0.25:
                name = self.fresh("item")
                self.emit(indent, f"for {name} in [{self.atom(scope)}, {self.atom(scope)}]:")
                self.block(scope | {name: "value"}, indent + 1, self.pick(1, 2))
            elif roll < 0.27:
                name = self.fresh("turn")
                self.emit(indent, f"{name} = 0")
                self.emit(indent, f"while {name} < 2 and {self.atom(scope)} != 77:")
                self.emit(indent + 1, f"{name} += 1")
                self.block(scope, indent + 1, self.pick(1, 2))
            else:
                self.emit(indent, self.simple(scope))

    def emit(self, indent, line):
        self.lines.append("    " * indent + line)

    def program(self):
        scope = {}
        self.block(scope, 1, self.random.randrange(3, 9))
        for position in range(min(4, len(scope))):
            self.emit(1, f"Out[{position}] = {self.atom(scope)}")
        buffers = [f'{name}: T.Buffer((4,), "{dtype}")' for name, dtype in DTYPES.items()]
        signature = ", ".join([*buffers, 'Out: T.Buffer((4,), "float64")'])
        return f"{PRELUDE}\n@T.prim_func\ndef main({signature}):\n" + "\n".join(self.lines) + "\n"
