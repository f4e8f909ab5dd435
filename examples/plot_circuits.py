"""
A language of classes
=====================

``circuits.py``, beside this file, is a hardware language in 100 lines. A field with a value is a
register, any other is an input, and the methods say what one clock cycle does.
"""

from circuits import hw, simulate

from irloom.script import DiagnosticError, parse
from irloom.script import tirx as T


class Counting:
    enable: T.bool
    count: T.uint8 = 0

    def advance(self):
        if self.enable:
            self.count += 1


@hw.circuit
class Blinker(Counting):
    light: T.bool = 0

    def blink(self):
        if self.count == 2:
            self.count = 0
            self.light = not self.light


cycles = list(simulate(Blinker, [{"enable": 1}] * 6))
print(cycles)
assert [cycle["light"] for cycle in cycles] == [0, 0, 1, 1, 1, 0]

# %%
# Text gives the same definitions, and one parse reports the mistakes of every member.

try:
    parse(
        """
@hw.circuit
class Broken:
    button: T.bool
    level: T.uint8 = "high"

    def press(self):
        self.button = 1
"""
    )
except DiagnosticError as error:
    print(error)
