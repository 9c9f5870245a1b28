"""Figures that count photos and not objects: which were flagged rightly, and which falsely."""

from collections import Counter
from collections.abc import Sequence

from .matching import PhotoMatch

PhotoRates = dict[str, dict[str, float | None]]


def photo_rates(matches: Sequence[PhotoMatch], classes: Sequence[str], score_thr: float) -> PhotoRates:
    """For each class, the photos in which it was reported, wherever the box lies.

    ``found`` of the ``photos_with`` the class is ``found_rate``, and ``falsely_flagged`` of the ``photos_without`` it
    is ``falsely_flagged_rate``. A rate of no photos is None. A photo that has only a crowd of the class is in neither.
    """
    holding, crowded, found, flagged = (Counter[str]() for _ in range(4))
    for match in matches:
        labelled, reported = set(match.truth_names), match.reported(score_thr)
        holding.update(labelled)
        crowded.update(match.crowd_names - labelled)
        found.update(reported & labelled)
        flagged.update(reported - labelled - match.crowd_names)
    rates: PhotoRates = {}
    for name in classes:
        without = len(matches) - holding[name] - crowded[name]
        rates[name] = {
            'photos_with': holding[name],
            'found': found[name],
            'found_rate': share(found[name], holding[name]),
            'photos_without': without,
            'falsely_flagged': flagged[name],
            'falsely_flagged_rate': share(flagged[name], without),
        }
    return rates


def share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
