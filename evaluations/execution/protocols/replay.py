"""Keeping the last encoded data of this process, since the next job often needs the same."""

from collections.abc import Callable, Hashable, Iterable, Iterator

from mibench.core.task import Batch, Task
from mibench.evaluations.storage.jobs import Job

MOST_BYTES = 2**30

_kept: dict[Hashable, list[Batch]] = {}


def replayed_if_slow(
    job: Job, task: Task, count: int, draw: Callable[[], Iterable[Batch]], *details: Hashable
) -> Iterator[Batch]:
    """The `count` batches of `draw()`, from memory if the last job ran the same to its end."""
    if not task.is_slow_to_draw:
        yield from draw()
        return
    key = (job.task.key, job.protocol, job.size, job.seed, *details)
    if key in _kept:
        yield from map(_copy, _kept[key])
        return
    _kept.clear()
    batches = []
    for batch in draw():
        if count * (batch.x.nbytes + batch.y.nbytes) <= MOST_BYTES:
            batches.append(_copy(batch))
            if len(batches) == count:
                _kept[key] = batches
        yield batch


def _copy(batch: Batch) -> Batch:
    """A plug-in may write to its inputs."""
    given = None if batch.given is None else batch.given.clone()
    return batch._replace(x=batch.x.clone(), y=batch.y.clone(), given=given)
