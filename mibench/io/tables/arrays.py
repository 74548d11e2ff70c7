"""Files of named arrays: .npz and .mat. A name selects a whole array."""

import math
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mibench.core.errors import MibenchError, one_line
from mibench.core.limits import check_cells
from mibench.core.types import Array
from mibench.io.archives import opened_archive, stored_shape
from mibench.io.tables.options import Reading
from mibench.io.tables.selection import Wanted, chosen_names

_DAMAGE = (ValueError, TypeError, IndexError, OSError, zlib.error)


def read_npz(path: Path, wanted: Wanted, reading: Reading) -> dict[str, Any]:
    with opened_archive(path) as archive:
        chosen = chosen_names(wanted, list(archive))
        names = {name for role in chosen for name in chosen[role]}
        for name in names:
            _check_size(stored_shape(path, name))
        return _by_role(chosen, {name: np.atleast_1d(archive[name]) for name in sorted(names)})


def read_mat(path: Path, wanted: Wanted, reading: Reading) -> dict[str, Any]:
    """MATLAB's row vectors and column vectors are both read as one column."""
    import scipy.io

    try:
        shapes = {name: shape for name, shape, _ in scipy.io.whosmat(str(path))}
        chosen = chosen_names(wanted, list(shapes))
        names = sorted({name for role in chosen for name in chosen[role]})
        for name in names:
            _check_size(shapes[name])
        variables = scipy.io.loadmat(str(path), variable_names=names, squeeze_me=True)
    except MibenchError:
        raise
    except NotImplementedError:
        raise MibenchError("cannot read MATLAB's -v7.3 files; save it with -v7") from None
    except (scipy.io.matlab.MatReadError, *_DAMAGE) as error:
        raise MibenchError(f"cannot read {path.name} as a MATLAB file: {one_line(error)}") from None
    arrays = {}
    for name in names:
        value: Any = variables[name]
        arrays[name] = np.atleast_1d(value.toarray() if hasattr(value, "toarray") else value)
        if arrays[name].dtype.names:
            raise MibenchError(f"{name} is a MATLAB struct or table; save its columns as variables")
    return _by_role(chosen, arrays)


def _check_size(shape: tuple[int, ...]) -> None:
    check_cells(math.prod(shape[:1]), math.prod(shape[1:]))


def _by_role(chosen: dict[str, list[str]], arrays: dict[str, Array]) -> dict[str, Any]:
    """Each role's arrays side by side, as a table. A single stack of images keeps its shape."""
    if len(lengths := {len(array) for array in arrays.values()}) > 1 or lengths == {0}:
        counts = ", ".join(f"{name} has {len(array)}" for name, array in arrays.items())
        raise MibenchError(f"the arrays must have the same number of rows, and some: {counts}")

    def table(name: str) -> pd.DataFrame:
        flat = pd.DataFrame(arrays[name].reshape(len(arrays[name]), -1))
        return flat.rename(columns=lambda i: name if flat.shape[1] == 1 else f"{name}[{i}]")

    return {
        role: arrays[names[0]]
        if len(names) == 1 and arrays[names[0]].ndim == 4
        else pd.concat(map(table, names), axis=1)
        for role, names in chosen.items()
    }
