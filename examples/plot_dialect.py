"""
A language of your own
======================

``state_machines.py``, beside this file, defines a language that has nothing to do with tensors.
The :doc:`tutorial </dialects>` walks through it.
"""

from state_machines import fsm, run

from irloom.ir import structural_equal
from irloom.script import DiagnosticError, parse
from irloom.script import tirx as T

PRICE = 30


@fsm.machine
def turnstile(credit: T.int32):
    with fsm.State("locked"):
        for coin in (10, 20):
            with fsm.On(f"pay {coin}"):
                credit += coin
                if credit >= PRICE:
                    credit -= PRICE
                    return "open"
    with fsm.State("open"), fsm.On("push"):
        return "locked"


print(run(turnstile, ["pay 20", "push", "pay 20"]))

# %%
# It prints with no rules of its own, and the print parses to the same machine.

print(turnstile)
assert structural_equal(parse(turnstile.script()), turnstile)

# %%
# Its mistakes get the same diagnostics as a kernel's.

try:
    parse(turnstile.script().replace('Goto("locked")', 'Goto("lokced")'))
except DiagnosticError as error:
    print(error)
