import pytest

from muzero_tf import UserError
from muzero_tf.inference.budget import largest_plan


@pytest.mark.parametrize("milliseconds", [0.6, 2, 10, 50])
@pytest.mark.parametrize("fixed", [0, 0.1])
def test_the_plan_fits_and_is_not_much_smaller_than_one_that_would(milliseconds, fixed):
    def time_of(lines):
        return 0.3 + fixed * bool(lines) + 0.05 * lines

    chosen = largest_plan(milliseconds, time_of)
    assert time_of(chosen) <= milliseconds < time_of(2 * chosen + 4)


def test_the_policy_alone_is_the_last_resort():
    assert largest_plan(1, lambda lines: 5 if lines else 0.3) == 0
    with pytest.raises(UserError, match=r"the policy alone takes 0\.3"):
        largest_plan(0.1, lambda lines: 0.3)
