"""Student's t. SciPy has it too, but takes longer to import than a small run takes."""

import functools
import math
from statistics import NormalDist

Z = NormalDist().inv_cdf(0.975)


@functools.cache
def critical(degrees: int) -> float:
    """Returns the two-sided 95% critical value of t."""
    if degrees > 100:
        return Z + (Z**3 + Z) / (4 * degrees) + (5 * Z**5 + 16 * Z**3 + 3 * Z) / (96 * degrees**2)
    low, high = Z, 13.0
    while high - low > 1e-9:
        middle = (low + high) / 2
        low, high = (middle, high) if _within(middle, degrees) < 0.95 else (low, middle)
    return high


def _within(t: float, degrees: int) -> float:
    """Returns P(|T| < t), which is a finite series for whole degrees of freedom."""
    angle, odd = math.atan(t / math.sqrt(degrees)), degrees % 2
    term, series = math.cos(angle) ** odd, 0.0
    for power in range(odd, degrees - 1, 2):
        series += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * series) * 2 / math.pi if odd else math.sin(angle) * series
