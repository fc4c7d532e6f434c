from math import sqrt
from statistics import NormalDist

_Z = NormalDist().inv_cdf(0.975)


def wilson(successes: float, total: int) -> tuple[float, float]:
    """Return Wilson's 95% interval for a share. It stays sound with few cases, and at 0 or 100%."""
    share = successes / total
    centre = share + _Z**2 / (2 * total)
    spread = _Z * sqrt(share * (1 - share) / total + _Z**2 / (4 * total**2))
    scale = 1 + _Z**2 / total
    return max(centre - spread, 0) / scale, (centre + spread) / scale
