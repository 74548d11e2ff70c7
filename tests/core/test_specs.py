import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mibench
from mibench.core.registry import build
from mibench.core.specs import format_spec, parse_spec
from mibench.datasets_gen import TASKS
from mibench.estimators import ESTIMATORS
from mibench.evaluations.storage.jobs import Component

words = st.text("abcxyz_019", min_size=1, max_size=6)


@given(words, st.dictionaries(words, st.text("ab:/=.1", min_size=1, max_size=6), max_size=4))
def test_a_spec_survives_formatting(name, settings):
    assert parse_spec(format_spec(name, settings)) == (name, settings)


@given(st.lists(st.floats(0, 10), min_size=1, max_size=4), st.integers(1, 50), st.booleans())
def test_label_and_stored_settings_both_rebuild_the_task(bits, dim, cubic):
    task = build(TASKS, "gaussian", {"bits": bits, "dim": dim, "cubic": cubic})
    described = Component.describe("gaussian", task)
    assert mibench.task(described.label) == task
    assert build(TASKS, "gaussian", json.loads(json.dumps(described.settings))) == task


def key(spec):
    name, settings = parse_spec(spec)
    return Component.describe(name, build(ESTIMATORS, name, settings)).key


def test_the_key_follows_the_settings_and_not_their_spelling():
    assert key("smile") == key("smile:width=256,clip=5.0") != key("smile:clip=inf")
    assert key("dv:critic=bilinear,width=8") == key("dv:critic=bilinear")
    assert key("dv:width=8") != key("dv")


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("gausian", "did you mean 'gaussian'"),
        ("gaussian:dims=3", "did you mean 'dim'"),
        ("gaussian:dim=0", "dim=0"),
        ("gaussian:dim=2.5", "dim=2.5"),
        ("gaussian:bits=nan", "bits=nan"),
        ("gaussian:bits=-1", "bits=-1"),
        ("gaussian:bits=2,4", "2/4/6"),
        ("gaussian:bits=1,bits=2", "twice"),
        ("gaussian:dim=1,bits=40", "float32"),
        ("bits=2", "not of the form"),
        ("mnist:sources=4,bits=2/6", "bits=6 is above the 4 bits that sources=4"),
        ("mnist:classes=3", "at least two classes"),
        ("mnist:prior=1/2/3", "3 values for 2 classes"),
        ("mnist:layout=spiral", "mosaic"),
        ("mixed:classes=1/2/3", "text_classes"),
        ("pairing", "'dataset' is required"),
    ],
)
def test_a_bad_spec_names_its_cause(spec, cause):
    with pytest.raises(mibench.MibenchError, match=cause):
        mibench.task(spec)
