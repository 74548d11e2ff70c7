"""Run the tutorials, and write their output and their pictures into docs/tutorials.

    python docs/scripts/run_tutorials.py [PAGE.md ...]

A `text` block that follows a `python` or `sh` block receives what that block prints. A picture
on the page is copied from the file of the same name that the tutorial wrote.
"""

import contextlib
import io
import logging
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

TUTORIALS = Path(__file__).resolve().parents[1] / "tutorials"
STEP = re.compile(r"```(python|sh)\n(.*?)```\n(\n```text\n.*?```\n)?", re.DOTALL)


def run_python(code: str, variables: dict[str, Any]) -> str:
    printed = io.StringIO()
    handler, logger = logging.StreamHandler(printed), logging.getLogger("mibench")
    logger.addHandler(handler)
    with contextlib.redirect_stdout(printed):
        exec(code, variables)
    logger.removeHandler(handler)
    return printed.getvalue()


def run_commands(code: str) -> str:
    commands = [[sys.executable, "-m", *shlex.split(line)] for line in code.splitlines()]
    return "".join(
        subprocess.check_output(command, stderr=subprocess.STDOUT, encoding="utf-8")
        for command in commands
    )


def run_page(page: Path) -> tuple[str, dict[str, Any]]:
    """Run a page in the working folder. Returns its text with the new output, and its variables."""
    variables: dict[str, Any] = {"__name__": "__main__"}

    def run_step(step: re.Match[str]) -> str:
        language, code, has_output = step.groups()
        printed = run_python(code, variables) if language == "python" else run_commands(code)
        printed = printed.replace(f"{Path.cwd()}/", "")
        lines = "".join(f"{line.rstrip()}\n" for line in printed.splitlines())
        return f"```{language}\n{code}```\n" + (f"\n```text\n{lines}```\n" if has_output else "")

    return STEP.sub(run_step, page.read_text(encoding="utf-8")), variables


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or sorted(TUTORIALS.glob("*.md")):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            text, _ = run_page(page)
            page.write_text(text, encoding="utf-8")
            for picture in re.findall(r"\]\(([\w-]+\.png)\)", text):
                shutil.copy(next(Path().rglob(picture)), page.parent)
