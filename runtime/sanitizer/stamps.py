"""A stamp is one int64 that says when an access was made, by which thread, and from where.

From the highest bits down it holds a time, the thread's rank, the number of the access in the
source, and a bit for an atomic one. So stamps compare as their times do, and 0 stands for none.
"""

from __future__ import annotations

from ..core.markers import MOST_THREADS

THREAD = 1 << 16
"""What each step of the rank adds to a stamp."""
TICK = THREAD * MOST_THREADS
"""What each step of time adds."""
RANK_BITS = TICK - THREAD
MOST_SITES = THREAD // 2


def site_bits(number: int, atomic: bool) -> int:
    return 2 * number + atomic


def site_of(stamp: int) -> int:
    return stamp % THREAD // 2


def rank_of(stamp: int) -> int:
    return stamp % TICK // THREAD
