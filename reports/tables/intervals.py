"""95% confidence intervals for means and for shares."""

from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

_Z = float(ndtri(0.975))


def t_margin(deviation: Any, count: Any) -> Any:
    """Half the width of Student's t interval for a mean. It is NaN for fewer than two values.

    >>> round(float(t_margin(1.0, 3)), 2)
    2.48
    """
    return stdtrit(count - 1, 0.975) * deviation / np.sqrt(np.maximum(count, 1))


def wilson(share: Any, count: Any) -> tuple[Any, Any]:
    """Wilson's score interval for a share of `count` trials, which stays within 0 and 1.

    Its ends are the p for which |share − p| = 1.96 √(p (1 − p) / count)
    (Wilson, 1927, https://doi.org/10.1080/01621459.1927.10502953).

    >>> [round(float(end), 2) for end in wilson(1 / 3, 3)]
    [0.06, 0.79]
    """
    weight = _Z**2 / count
    centre = (share + weight / 2) / (1 + weight)
    margin = np.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return np.clip(centre - margin, 0, share), np.clip(centre + margin, share, 1)
