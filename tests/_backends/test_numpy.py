import sinpe_fast as sp


def test_it_never_takes_a_second_thread():
    assert sp.explain(131072, 512, backend="numpy", threads=2).threads == 1
