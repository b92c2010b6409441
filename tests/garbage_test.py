import gc

import pytest

from muzero_tf import garbage


@pytest.mark.parametrize("enabled", [True, False])
def test_the_collector_is_left_as_it_was_even_after_an_error(enabled):
    (gc.enable if enabled else gc.disable)()
    try:
        with pytest.raises(ZeroDivisionError), garbage.uncollected():
            assert not gc.isenabled()
            raise ZeroDivisionError
        assert gc.isenabled() == enabled
    finally:
        gc.enable()


def test_promotion_thaws_nothing_that_the_caller_froze():
    gc.freeze()
    try:
        garbage.promote_all()
        assert gc.get_freeze_count() > 0
    finally:
        gc.unfreeze()
    young = []
    garbage.promote_all()
    assert any(x is young for x in gc.get_objects(generation=2))
