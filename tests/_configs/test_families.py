"""The records of model families. tests/upstream compares them with the models' code."""

import pytest

from sinpe_fast._configs.record import Family, family


def test_a_keyword_is_a_field_or_the_default_of_a_key():
    record = family(5e5, pairing="interleaved", head_dim=128)
    assert record.pairing == "interleaved"
    assert record.defaults == {"rope_theta": 5e5, "head_dim": 128}


@pytest.mark.parametrize(
    ("facts", "meant"), [({"pairng": "interleaved"}, "pairing"), ({"head_dims": 64}, "head_dim")]
)
def test_a_mistyped_keyword_is_refused(facts, meant):
    with pytest.raises(TypeError, match=f"no keyword .*; did you mean '{meant}'"):
        family(**facts)


@pytest.mark.parametrize("make", [family, Family])
@pytest.mark.parametrize(
    ("field", "value", "meant"),
    [("pairing", "interleved", "interleaved"), ("layout", "halfs", "halves")],
)
def test_a_mistyped_value_is_refused(make, field, value, meant):
    with pytest.raises(ValueError, match=f"unknown {field} '{value}'; did you mean '{meant}'"):
        make(**{field: value})
