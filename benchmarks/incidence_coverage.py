"""How often the 95% intervals of ``survey`` hold a plot's true incidence, for simulated plots and models."""

import argparse
from itertools import product

import numpy as np

from maizedet.metrics.incidence import corrected, proportion

FOUND, FALSELY_FLAGGED = 0.85, 0.08


def coverage(photos: int, validation: int, trials: int, truth: float | None = None) -> tuple[float, float, float]:
    """The shares of plots in which an interval holds what it is about.

    They are: the plain one and the share that the model would flag; the corrected one and the true share; and the
    plain one and the true share. The model's rates are measured anew each time, on ``validation`` photos with the class
    and as many without. Unless ``truth`` is given, each plot has its own from 0 to 1.
    """
    rng, held = np.random.default_rng(0), []
    for _ in range(trials):
        share = rng.random() if truth is None else truth
        flagged_share = share * FOUND + (1 - share) * FALSELY_FLAGGED
        rates: dict[str, float | None] = {
            'photos_with': validation,
            'found': rng.binomial(validation, FOUND),
            'photos_without': validation,
            'falsely_flagged': rng.binomial(validation, FALSELY_FLAGGED),
        }
        plain = proportion(rng.binomial(photos, flagged_share), photos)
        pairs = (plain, flagged_share), (plain and corrected(plain, rates), share), (plain, share)
        held.append([bool(one and one.low <= target <= one.high) for one, target in pairs])
    return tuple(np.mean(held, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--trials', type=int, default=4000)
    trials = parser.parse_args().trials
    cases: list[tuple[int, int, float | None]] = [*product((10, 30, 200), (25, 200), [None])]
    for photos, validation, truth in [*cases, (30, 25, 0.0), (30, 25, 0.05), (30, 25, 0.5)]:
        plain, correct, uncorrected = coverage(photos, validation, trials, truth)
        print(
            f'{photos} photos, {validation} + {validation} for validation, truth {"any" if truth is None else truth}: '
            f'plain {plain:.1%}, corrected {correct:.1%}; the plain one holds the truth in {uncorrected:.1%}'
        )


if __name__ == '__main__':
    main()
