"""`Variable` and `PairedData`: values with the kind and the name of each column."""

import numpy as np
import pandas as pd
import pytest

import mibench
from mibench.analysis.conversion import to_variable
from mibench.core.variables import PairedData, Variable

TABLE = pd.DataFrame({"site": list("abab") * 2, "dose": np.arange(8) / 2, "batch": 7})


@pytest.mark.parametrize(("dtype", "kind"), [(int, "label"), (float, "measurement")])
def test_a_bare_array_gets_its_kind_from_its_dtype(dtype, kind):
    variable = Variable.of(np.arange(6, dtype=dtype).reshape(3, 2), "x")
    assert (variable.kinds, variable.names) == ((kind, kind), ("0", "1"))
    assert variable.is_labels == (kind == "label")


def test_a_table_keeps_its_names_with_the_measurements_first():
    variable = to_variable(TABLE, "x")
    assert variable.names == ("dose", "batch", "site")
    assert variable.kinds == ("measurement", "measurement", "label")
    assert not variable.is_labels


def test_as_measurements_encodes_labels_and_drops_constant_columns():
    variable = to_variable(TABLE, "x").as_measurements()
    assert variable.names == ("dose", "site", "site")
    assert variable.kinds == ("measurement", "indicator", "indicator")
    expected = np.column_stack([TABLE["dose"], pd.get_dummies(TABLE["site"])])
    np.testing.assert_array_equal(variable.values, expected)


def test_as_labels_makes_a_class_of_each_distinct_row():
    table = TABLE.assign(dose=[0.5, 0.5, 1.5, 0.5] * 2)[["dose", "site"]]
    variable = to_variable(table, "y").as_labels()
    assert (variable.kinds, variable.names) == (("label",), ("dose, site",))
    assert variable.values.dtype.kind == "i"
    assert list(pd.factorize(variable.values[:, 0])[0]) == [0, 1, 2, 1] * 2


def test_an_image_keeps_its_shape():
    images = Variable.of(np.zeros((5, 3, 2, 2)), "x").as_measurements()
    assert images.is_image
    assert (images.width, images.columns.shape) == (12, (5, 12))


def test_rows_are_taken_from_both_variables_and_the_groups():
    rows = np.arange(5)
    data = PairedData.of(rows / 10, rows, groups=rows // 2).take(np.array([4, 1]))
    assert data.x.values.tolist() == [0.4, 0.1]
    assert (data.y.values.tolist(), data.groups.tolist()) == ([4, 1], [2, 0])
    assert (len(data), data.measured_width) == (2, 1)


def test_a_warning_names_the_columns():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["age", "dose"])
    result = mibench.estimate(table, np.exp(table["dose"]).rename("response"), "ksg")
    assert (
        "'response' is an increasing or decreasing function of column 'dose'" in result.warnings[0]
    )
