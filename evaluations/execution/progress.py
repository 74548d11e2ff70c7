"""The progress bar of a sweep or a run."""

import sys
from collections import defaultdict

from tqdm import tqdm


class WorkBar:
    """A bar on standard error that moves within a run, and writes seldom to a log file."""

    def __init__(self, pieces: int) -> None:
        self._pieces = pieces
        self._done: dict[str, float] = defaultdict(float)
        self._bar = tqdm(
            total=pieces,
            bar_format="{percentage:3.0f}%|{bar}| {n:.1f}/{total} runs [{elapsed}<{remaining}]",
            smoothing=0,
            mininterval=0.1 if sys.stderr.isatty() else 30,
            miniters=0,
        )

    def add(self, pieces: int) -> None:
        self._bar.total = self._pieces = self._pieces + pieces

    def advance(self, key: str, fraction: float) -> None:
        fraction = min(fraction, 1 - self._done[key])
        self._done[key] += fraction
        self._bar.update(min(fraction, self._pieces - self._bar.n))

    def reach(self, key: str, fraction: float) -> None:
        self.advance(key, max(0, fraction - self._done[key]))

    def close(self) -> None:
        self._bar.close()
