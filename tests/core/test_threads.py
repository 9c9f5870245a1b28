import pytest

from maizedet import UserError
from maizedet.core.sampling import evenly_spread
from maizedet.core.threads import in_background, prefetched


@pytest.mark.parametrize('ahead', [1, 4])
def test_prefetching_keeps_the_order_and_holds_only_a_few(ahead):
    made = []
    for position, output in enumerate(prefetched(lambda item: made.append(item) or -item, range(50), ahead)):
        assert output == -position
        assert len(made) <= position + 1 + ahead
    assert sorted(made) == list(range(50))


@pytest.mark.parametrize('later_jobs', [0, 2])
def test_a_background_error_is_never_lost(later_jobs):
    done = []
    with pytest.raises(ZeroDivisionError), in_background() as start:
        start(lambda: 1 / 0)
        for _ in range(later_jobs):
            start(lambda: done.append(1))
    assert not done


def test_a_limit_gives_exactly_that_many():
    assert evenly_spread(range(10), 8) == [0, 1, 2, 3, 5, 6, 7, 8]
    assert evenly_spread('ab', 5) == evenly_spread('ab', None) == ['a', 'b']
    with pytest.raises(UserError, match='at least 1'):
        evenly_spread('ab', 0)
