"""Agreement between two raters, beyond what chance would give."""

from collections.abc import Sequence


def cohens_kappa(pairs: Sequence[tuple[bool, bool]]) -> float | None:
    """Returns None if chance alone would give full agreement."""
    size, agreed = len(pairs), sum(first == second for first, second in pairs)
    ours, theirs = sum(first for first, _ in pairs), sum(second for _, second in pairs)
    by_chance = ours * theirs + (size - ours) * (size - theirs)  # out of size squared
    return (agreed * size - by_chance) / (size**2 - by_chance) if by_chance < size**2 else None
