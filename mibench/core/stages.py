"""Telling a waiting user what a long estimate is doing. Nothing shows unless a caller asks."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

QUIET_SECONDS = 2.0

_listener: ContextVar[Callable[[str | None], None] | None] = ContextVar("stages", default=None)


def report_stage(name: str | None = None) -> None:
    """Say that a stage begins, or, without a name, that the last one has advanced."""
    if listener := _listener.get():
        listener(name)


@contextlib.contextmanager
def showing_stages(title: str) -> Iterator[None]:
    """On a terminal, show the current stage and the time spent, once the work proves to be long."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield
        return
    from tqdm import tqdm

    layout = "{desc} [{elapsed}]"
    with tqdm(desc=title, bar_format=layout, delay=QUIET_SECONDS, leave=False, miniters=1) as bar:

        def show(name: str | None) -> None:
            if name:
                bar.set_description_str(f"{title}: {name}", refresh=False)
            bar.update()

        token = _listener.set(show)
        try:
            yield
        finally:
            _listener.reset(token)


def with_progress_bar(items: Iterable[T], total: int | None, title: str) -> Iterable[T]:
    """On a terminal, count the items with a bar, once the work proves to be long."""
    if not (sys.stderr and sys.stderr.isatty()):
        return items
    from tqdm import tqdm

    return tqdm(items, title, total, leave=False, delay=QUIET_SECONDS / 2)
