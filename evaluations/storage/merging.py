"""Joining stores, such as those of shards."""

from collections.abc import Sequence

from mibench.core.errors import MibenchError
from mibench.evaluations.storage.store import Store


def merge(sources: Sequence[Store], target: Store) -> int:
    """Copy what `target` lacks, and count the records. None that it has finished is replaced."""
    contents = [(source, source.records()) for source in sources]
    for source, records in contents:
        if not records and not source.folder.joinpath("previews").is_dir():
            raise MibenchError(f"{source.folder} is no store of results")
    errors = {record.job.key: record.error for record in target.records()}
    copied = 0
    for source, records in contents:
        for record in records:
            key = record.job.key
            if key not in errors or (errors[key] and not record.error):
                target.write(record, source.trace_nats(key) if record.trace_steps else None)
                errors[key] = record.error
                copied += 1
        target.copy_extras(source, {r.job.task.key: r.job.task for r in records}.values())
    return copied
