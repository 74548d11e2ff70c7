"""Taking users' plug-ins to a worker, which cannot import them from a script or another machine."""

import atexit
import importlib
import shutil
import site
import sys
import tempfile
from pathlib import Path
from typing import Any

from mibench.core.registry import Registry, search_folder
from mibench.datasets_gen import TASKS
from mibench.datasets_gen.encoders import ENCODERS
from mibench.estimators import CRITICS, ESTIMATORS

Registered = list[dict[str, Any]]
Sources = tuple[tuple[str, bytes], ...]
"""Python files, by their path from a folder on `sys.path`."""

_EXTENSIBLE: tuple[Registry[Any], ...] = (TASKS, ESTIMATORS, CRITICS, ENCODERS)
_installed: dict[Sources, Path] = {}


def registered() -> Registered:
    return [registry.registered for registry in _EXTENSIBLE]


def adopt(plugins: Registered) -> None:
    for registry, entries in zip(_EXTENSIBLE, plugins, strict=True):
        registry.registered.update(entries)


def own_sources() -> Sources:
    """The user's own modules: those that are imported, and are not installed."""
    roots = {sys.prefix, sys.base_prefix, site.getusersitepackages(), *site.getsitepackages()}
    sources = {}
    for name, module in list(sys.modules.items()):
        path = Path(getattr(module, "__dict__", {}).get("__file__") or "")
        is_ours = name.partition(".")[0] in ("mibench", "__main__", "__mp_main__")
        if path.suffix != ".py" or is_ours or any(map(path.is_relative_to, roots)):
            continue
        if path.is_file():
            ending = "/__init__.py" if path.name == "__init__.py" else ".py"
            sources[name.replace(".", "/") + ending] = path.read_bytes()
    return tuple(sources.items())


def install(sources: Sources) -> None:
    """Make `own_sources` importable in this process, in place of any earlier version of them."""
    if sources in _installed:
        return
    for earlier in _installed.values():
        sys.path.remove(str(earlier))
    _installed.clear()
    folder = _installed[sources] = Path(tempfile.mkdtemp(prefix="mibench-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for name, content in sources:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
        sys.modules.pop(name.removesuffix(".py").removesuffix("/__init__").replace("/", "."), None)
    search_folder(folder)
    importlib.invalidate_caches()
