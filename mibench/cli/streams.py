"""Standard output that holds the command's answer alone, and survives any pipe."""

import codecs
import io
import os
import sys
import unicodedata
from typing import Any

_PLAIN = {"−": "-", "–": "-", "≥": ">=", "≤": "<=", "→": "->", "↑": "^", "↓": "v", "∞": "inf"}
_PLAIN |= {"±": "+/-", "×": "x", "≈": "~", "█": "#", "η": "eta", "α": "alpha", "τ": "tau"}


class _ForgivingPipe(io.FileIO):
    """After a reader such as `head` has left, the command still finishes its files."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def protect_streams() -> None:
    """Keep the real standard output for `sys.stdout`, and point descriptor 1 at standard error.

    So nothing that a plug-in's C code or a worker writes there can corrupt JSON.
    """
    codecs.register_error("mibench.plain", _plain_text)
    if isinstance(sys.stderr, io.TextIOWrapper):
        sys.stderr.reconfigure(errors="mibench.plain")
    if (original := sys.__stdout__) is None or sys.stdout is not original:
        return
    if sys.platform == "win32" and original.isatty():  # Its console is not a plain file.
        return
    original.flush()
    answer = io.BufferedWriter(_ForgivingPipe(os.dup(1), "w"))
    sys.stdout = io.TextIOWrapper(answer, original.encoding, "mibench.plain", line_buffering=True)
    os.dup2(2, 1)


def _plain_text(error: UnicodeError) -> tuple[str, int]:
    """Spell out what the output's encoding lacks."""
    if not isinstance(error, UnicodeEncodeError):
        raise error
    lacking = error.object[error.start : error.end]
    plain = "".join(_PLAIN.get(each, each) for each in unicodedata.normalize("NFKD", lacking))
    return plain.encode("ascii", "backslashreplace").decode(), error.end
