"""Tables whose columns have types: Parquet, Feather, JSON Lines and .npy."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from mibench.core.errors import MibenchError, one_line
from mibench.core.limits import check_cells
from mibench.io.tables.options import Reading
from mibench.io.tables.selection import Wanted, chosen_names, select_all
from mibench.io.tables.text_files import open_text

Tables = dict[str, pd.DataFrame]


def read_parquet(path: Path, wanted: Wanted, reading: Reading) -> Tables:
    """A file, or all Parquet files in a folder and below it."""
    files = [path]
    if path.is_dir():
        files = [
            file
            for file in sorted(path.rglob("*"))
            if file.suffix.lower() in (".parquet", ".pq")
            and file.is_file()
            and not any(part.startswith((".", "_")) for part in file.relative_to(path).parts)
        ]
    if not files:
        raise MibenchError(f"{path} is a folder with no Parquet files; name a file")
    return _read_arrow_files(path, files, "Parquet", wanted)


def read_feather(path: Path, wanted: Wanted, reading: Reading) -> Tables:
    return _read_arrow_files(path, [path], "Feather", wanted)


def read_json_lines(path: Path, wanted: Wanted, reading: Reading) -> Tables:
    try:
        with open_text(path, reading.encoding) as file, warnings.catch_warnings():
            # pandas 2 needs the options that switch off guessing, and pandas 3 deprecates some.
            warnings.filterwarnings("ignore", "The 'convert_")
            table = pd.read_json(
                file,
                lines=True,
                dtype=False,
                convert_dates=False,
                convert_axes=False,
                precise_float=True,
            )
    except (ValueError, LookupError, TypeError) as error:
        raise MibenchError(
            f"cannot read {path.name} as JSON Lines, with an object in each line: {one_line(error)}"
        ) from None
    if table.empty:
        raise MibenchError("the file is empty")
    table.index = pd.RangeIndex(1, len(table) + 1, name="record")
    table.columns = table.columns.map(str)
    return {role: table[names] for role, names in chosen_names(wanted, list(table.columns)).items()}


def read_npy(path: Path, wanted: Wanted, reading: Reading) -> Tables:
    """The columns are named 1, 2, 3, …, unless the array has named fields."""
    try:
        array = np.atleast_1d(np.lib.format.open_memmap(path, mode="r"))
    except (ValueError, EOFError) as error:
        is_pickled = "Python objects" in str(error)
        cause = "it holds Python objects, which are never unpickled" if is_pickled else error
        raise MibenchError(f"cannot read {path.name} as a NumPy array: {cause}") from None
    if not array.size:
        raise MibenchError(f"{path.name} has 0 rows")
    if array.dtype.names:
        return {
            role: pd.DataFrame({name: list(array[name]) for name in names})
            for role, names in chosen_names(wanted, array.dtype.names).items()
        }
    flat = array.reshape(len(array), -1)
    chosen = select_all(wanted, names := [str(n + 1) for n in range(flat.shape[1])])
    check_cells(len(flat), sum(map(len, chosen.values())))
    native = flat.dtype.newbyteorder("=")
    return {
        role: pd.DataFrame(np.array(flat[:, found], native), columns=[names[i] for i in found])
        for role, found in chosen.items()
    }


def _read_arrow_files(path: Path, files: list[Path], kind: str, wanted: Wanted) -> Tables:
    import pyarrow.dataset

    try:
        dataset = pyarrow.dataset.dataset(
            list(map(str, files)),
            format=kind.lower(),
            partitioning="hive" if path.is_dir() else None,
            partition_base_dir=str(path),
        )
        schemas = [dataset.schema, *(part.physical_schema for part in dataset.get_fragments())]
        chosen = chosen_names(wanted, list({name: 0 for each in schemas for name in each.names}))
        check_cells(dataset.count_rows(), sum(map(len, chosen.values())))
        data = {}
        for role, names in chosen.items():  # A column may have another type in each part.
            used = set(names)
            types = [pa.schema([field for field in each if field.name in used]) for each in schemas]
            schema = pa.unify_schemas(types, promote_options="permissive")
            parts = [part.to_table(schema, names) for part in dataset.get_fragments()]
            data[role] = pa.concat_tables(parts).to_pandas(ignore_metadata=True)
        for name in (dataset.schema.pandas_metadata or {}).get("index_columns", ()):
            if isinstance(name, str) and pa.types.is_timestamp(dataset.schema.field(name).type):
                dates = pd.DatetimeIndex(dataset.to_table(columns=[name])[name].to_pandas())
                data = {role: table.set_axis(dates) for role, table in data.items()}
        return data
    except pa.ArrowException as error:
        raise MibenchError(f"cannot read {path.name} as {kind}: {one_line(error)}") from None
