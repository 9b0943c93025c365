from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spark_kueue.models.footprint import fits
from spark_kueue.models.quantity import quantity
from spark_kueue.models.selectors import Selector


@pytest.mark.parametrize(
    ("text", "value"),
    [("500m", "0.5"), ("1Gi", 2**30), ("1024Mi", 2**30), ("1e3", 1000), ("1E", 10**18), (".5k", 500)],
)
def test_quantities(text, value):
    assert quantity(text) == Decimal(value)


@pytest.mark.parametrize("text", ["", "lots", "1gb", "1 Gi", "1K", "1e9999", "\u0661"])
def test_what_is_no_quantity(text):
    assert quantity(text) is None


@pytest.mark.parametrize(
    ("selector", "matches"),
    [
        ("", True),
        ("team=a", True),
        ("team == a, !paused", True),
        ("team!=a", False),
        ("tier!=x", True),
        ("team in (a, b),example.com/zone", True),
        ("team notin (a,b)", False),
        ("tier notin (a)", True),
        ("tier", False),
        ("example.com/zone=", True),
    ],
)
def test_selectors(selector, matches):
    assert Selector.parse(selector).matches({"team": "a", "example.com/zone": ""}) == matches


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("ab=!,() in/.", max_size=12))
def test_any_text_is_a_selector_or_gets_a_message(text):
    try:
        assert Selector.parse(text).matches({}) in (True, False)
    except ValueError as error:
        assert "is not a label selector" in str(error)


@pytest.mark.parametrize(
    ("asked", "covered"),
    [
        (("spark", "memory", "1Gi"), True),
        (("spark", "memory", "1025Mi"), False),
        (("injected", "cpu", "100m"), False),
        (("spark", "nvidia.com/gpu", "1"), False),
    ],
)
def test_what_fits_a_slot(asked, covered):
    assert fits((asked,), (("spark", "memory", "1024Mi"),)) == covered
