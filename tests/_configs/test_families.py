"""The records of model families. tests/upstream compares them with the models' code."""

import pytest

from sinpe_fast._configs.record import Family, family


def test_a_keyword_is_a_field_or_the_default_of_a_key():
    record = family(5e5, pairing="interleaved", head_dim=128)
    assert record.pairing == "interleaved"
    assert record.defaults == {"rope_theta": 5e5, "head_dim": 128}


@pytest.mark.parametrize("keyword", ["pairng", "head_dims"])
def test_a_mistyped_keyword_is_refused(keyword):
    with pytest.raises(TypeError, match=keyword):
        family(**{keyword: 64})


@pytest.mark.parametrize("make", [family, Family])
def test_a_mistyped_pairing_is_refused(make):
    with pytest.raises(ValueError, match="pairing 'interleved'; did you mean 'interleaved'"):
        make(pairing="interleved")
