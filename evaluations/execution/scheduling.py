"""Handing work to an engine, and keeping each piece in the store as it ends."""

import contextlib
import time
from collections import deque
from collections.abc import Iterator, Sequence
from typing import TypeVar

from mibench.core.files import require_writable
from mibench.evaluations.execution.claims import Claims
from mibench.evaluations.execution.engines import POLL_SECONDS, Engine
from mibench.evaluations.execution.progress import WorkBar
from mibench.evaluations.execution.work import Work
from mibench.evaluations.storage.store import Store

P = TypeVar("P")


def carry_out(works: Sequence[Work[P]], store: Store, engine: Engine) -> Iterator[P]:
    """Gives each product once it is stored.

    Work that another sweep has claimed goes to the back, to be looked at again.
    """
    require_writable(store.folder)
    waiting = deque(works)
    claimed: dict[str, Work[P]] = {}  # By the key of what was left of it.
    with (
        contextlib.closing(Claims(store)) as claims,
        contextlib.closing(WorkBar(len(works))) as bar,
    ):
        while waiting or claimed:
            slots = engine.slots
            for _ in range(len(waiting)):
                if len(claimed) >= slots:
                    break
                work = waiting.popleft()
                if not claims.take(work.key):
                    waiting.append(work)
                elif rest := work.missing_from(store):
                    claimed[rest.key] = work
                    bar.reach(rest.key, rest.done_before)
                    engine.start(rest)
                else:
                    claims.release(work.key)
                    bar.reach(work.key, 1)
            if not claimed:
                time.sleep(POLL_SECONDS if waiting else 0)
                continue
            for rest, products in engine.collect(bar.advance):
                rest.keep(products, store)
                claims.release((work := claimed.pop(rest.key)).key)
                if rest.goes_on(products):
                    waiting.append(work)
                elif not products and rest.parts:
                    waiting.extend(rest.parts)
                    bar.add(len(rest.parts) - 1)  # One part has the key of the whole.
                else:
                    bar.reach(rest.key, 1)
                yield from products
