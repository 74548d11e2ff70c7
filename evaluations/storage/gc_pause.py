"""Building many small objects at once."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def gc_paused() -> Iterator[None]:
    """For records and modules, which last: searching them for garbage outweighs loading them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # Straight to the oldest generation, with no search.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()
