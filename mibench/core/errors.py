"""Errors that the user can mend, and the wording that they share."""

import difflib
from collections.abc import Iterable

MEMORY_ADVICE = "use fewer rows or jobs at once, or lower batch_size or width"


class MibenchError(ValueError):
    """A problem with a setting or an input. Its message is one line that names the cause."""


class UnsupportedError(MibenchError):
    """An estimator does not apply to this data. A sweep records the job as `skipped`."""


class DivergedError(Exception):
    """Training broke down. That is a finding, which is recorded as `diverged`."""


def unknown(kind: str, name: str, known: Iterable[str]) -> MibenchError:
    """The error for a name that is not among `known`.

    >>> unknown("critic", "jiont", ["joint", "separable"])
    MibenchError("unknown critic 'jiont'; did you mean 'joint'?")
    """
    choices = list(known)
    if near := difflib.get_close_matches(name.lower(), choices, n=2, cutoff=0.7):
        advice = f"did you mean {' or '.join(map(repr, near))}?"
    elif choices:
        shown = [repr(each) if "," in each else each for each in choices[:30]]
        advice = f"choose from {', '.join(shown)}{', …' * (len(choices) > 30)}"
    else:
        advice = "there are none"
    return MibenchError(f"unknown {kind} {name!r}; {advice}")


def one_line(error: BaseException) -> str:
    """The first line of an error's message, after its type unless the error is ours."""
    message = str(error).strip().partition("\n")[0]
    if is_out_of_memory(error):
        return f"it ran out of memory; {MEMORY_ADVICE}"
    is_ours = isinstance(error, MibenchError | DivergedError)
    return message if is_ours else f"{type(error).__name__}: {message}"


def is_out_of_memory(error: BaseException) -> bool:
    """torch has no error type of its own for this on a CPU."""
    signs = ("can't allocate memory", "out of memory", "not enough memory")
    is_from_torch = isinstance(error, RuntimeError) and any(sign in str(error) for sign in signs)
    return is_from_torch or isinstance(error, MemoryError)
