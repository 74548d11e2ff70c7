"""Sweep files that ship with mibench. The first line of each is its summary."""

from importlib import resources


def shipped_studies() -> dict[str, str]:
    """The text of each study, by name."""
    files = sorted(resources.files(__name__).iterdir(), key=lambda file: file.name)
    return {
        file.name.removesuffix(".toml"): file.read_text(encoding="utf-8")
        for file in files
        if file.name.endswith(".toml")
    }
