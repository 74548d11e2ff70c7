"""The lines of a text file, and the cells in a few of them."""

import csv
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np

from mibench.core.errors import MibenchError
from mibench.core.limits import LONGEST_LINE, check_line
from mibench.io.tables.layout import HEAD_ROWS, Row
from mibench.io.tables.summaries import LAST_ROWS

HEAD_CHARACTERS = 2**18
"""The head of a wide file ends after this many, once it has `FEWEST_LONG_LINES` long lines."""

FEWEST_LONG_LINES = 3
BLOCK_CHARACTERS = 2**17
LONGEST_CELL = 2**31 - 1


def open_text(path: Path, encoding: str) -> TextIO:
    return path.open(encoding="utf-8-sig" if encoding == "utf-8" else encoding)


class Dialect(NamedTuple):
    """A space as separator stands for any run of spaces and tabs."""

    separator: str
    has_quotes: bool = True

    def rows(self, lines: Iterable[str], first_line: int = 1) -> Iterator[Row]:
        csv.field_size_limit(LONGEST_CELL)
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        quoting: Any = csv.QUOTE_MINIMAL if self.has_quotes else csv.QUOTE_NONE
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, quoting=quoting)
        line = first_line
        for cells in reader:
            yield Row(line, last_line := first_line + reader.line_num - 1, cells)
            line = last_line + 1

    def split(self, text: str) -> list[str]:
        """The cells of one row."""
        return next(self.rows([text])).cells


class TextFile:
    """It reads the file once, to check the encoding and to keep the first and last lines.

    Attributes:
        longest_line: In characters. A line below the head may be `BLOCK_CHARACTERS` longer.
    """

    def __init__(self, path: Path, encoding: str, skips: Callable[[int], bool]) -> None:
        self.path, self._encoding = path, encoding
        self.line_count = 0
        self._last_blocks: deque[tuple[int, str]] = deque(maxlen=LAST_ROWS + 2)
        try:
            with self.opened() as file:
                self.head = _first_lines(file, skips)
                self.longest_line = max(map(len, self.head), default=0)
                block = "".join(self.head)
                while block:
                    self._last_blocks.append((self.line_count + 1, block))
                    self.line_count += _count_lines(block)
                    block = file.read(BLOCK_CHARACTERS) + (rest_of_line := _read_line(file))
                    self.longest_line = max(self.longest_line, len(rest_of_line))
        except LookupError:
            raise MibenchError(f"unknown encoding {encoding!r}; try cp1252 or utf-16") from None
        except UnicodeError as error:
            advice = "if it is text, set --encoding, such as cp1252 or utf-16"
            raise MibenchError(f"the file is not {encoding} text ({error}); {advice}") from None

    def opened(self) -> TextIO:
        return open_text(self.path, self._encoding)

    def lines_at(self, numbers: Collection[int]) -> list[tuple[int, str]]:
        """The lines with these numbers, counted from 1."""
        first = min(numbers, default=self.line_count + 1)
        if self._last_blocks and first >= self._last_blocks[0][0]:
            return [
                (number, line)
                for start, block in self._last_blocks
                if start + _count_lines(block) > first
                for number, line in enumerate(block.removesuffix("\n").split("\n"), start)
                if number in numbers
            ]
        with self.opened() as file:
            return [each for each in enumerate(file, 1) if each[0] in numbers]


def _read_line(file: TextIO) -> str:
    check_line(len(line := file.readline(LONGEST_LINE)))
    return line


def _count_lines(block: str) -> int:
    """NumPy counts several times faster than `str.count`."""
    line_ends = np.count_nonzero(np.frombuffer(block.encode(), np.uint8) == ord("\n"))
    return int(line_ends) + (not block.endswith("\n"))


def _first_lines(file: TextIO, skips: Callable[[int], bool]) -> list[str]:
    """Lines that the user skips do not count towards the length of the head."""
    lines: list[str] = []
    kept = characters = long_lines = 0
    while kept < HEAD_ROWS and (line := _read_line(file)):
        lines.append(line)
        if skips(len(lines)):
            continue
        kept += 1
        characters += len(line)
        long_lines += len(line) > HEAD_CHARACTERS / HEAD_ROWS
        if characters > HEAD_CHARACTERS and long_lines >= FEWEST_LONG_LINES:
            break
    return lines
