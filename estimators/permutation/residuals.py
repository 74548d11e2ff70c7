"""What is left of two variables once their condition and any trend or cycle are taken out.

If the variables are independent given the condition, so are these residuals. The test of two plain
columns then applies, whose p-values can lie far below what permutations resolve.
"""

import math

import numpy as np
from scipy.special import ndtr

from mibench.core.columns import class_codes
from mibench.core.dependence import INDEPENDENT_ROWS, Dependence
from mibench.core.types import Array
from mibench.core.variables import Condition, PairedData, Variable
from mibench.estimators.intervals import standard_error
from mibench.estimators.permutation.arrangements import neighbourhoods
from mibench.estimators.permutation.nulls import regression_on_condition
from mibench.estimators.permutation.seasons import orthogonal, time_basis
from mibench.estimators.ranks import normal_scores, rank_shares
from mibench.estimators.scaling import scaled
from mibench.estimators.splits import shuffled_within

CELL_ROWS = 64
"""The most rows that are ranked together. Fewer would blur the ranks, and more the condition."""


def residual_pair(data: PairedData, rng: np.random.Generator) -> tuple[PairedData, float]:
    """The residuals of two single columns, and the p-value of their mid-ranks' correlation.

    Mid-ranks keep the power that ties lose when they are broken at random (Li and Shepherd, 2012).
    A series keeps blocks, which show any memory that is left.
    """
    (x, of_x), (y, of_y) = (_residual_ranks(data, side, rng) for side in data.sides)
    n, dependence = len(data), INDEPENDENT_ROWS
    if data.dependence.times is not None:
        dependence = Dependence(times=np.arange(n)).as_series(math.isqrt(n) // 2)
    products = scaled(of_x[:, None])[:, 0] * scaled(of_y[:, None])[:, 0]
    # Rare values that never meet would make the products' own scatter far too small.
    error = max(standard_error(products, dependence.groups), standard_error(products), n**-0.5)
    return PairedData(x, y, dependence), float(2 * ndtr(-abs(products.mean()) / error))


def _residual_ranks(
    data: PairedData, side: Variable, rng: np.random.Generator
) -> tuple[Variable, Array]:
    """Each residual's rank among the rows for which the condition predicts about the same.

    Such ranks are uniform whatever the residuals' shape. Equal values, such as labels or the zeros
    of rainfall, take their ranks at random, since their residuals would only repeat the condition.
    The second result gives them the mean of those ranks.
    """
    given, n = data.given, len(data)
    if data.dependence.times is not None and (effects := _time_effects(data, side)).size:
        given = given or Condition.of(np.empty((n, 0)))
        given = Condition(np.hstack([given.measurements, effects]), given.labels)
    alone = PairedData(side, side, given=given)
    if not (fit := regression_on_condition(alone, side, rng, is_quick=True)):
        return side, rank_shares(side.codes)
    predictions = scaled(normal_scores(np.hstack([fit.means, fit.spreads])))
    cells, order = np.zeros(n, int), side.codes if side.is_labels else fit.residuals[:, 0]
    if predictions.any():
        cells = neighbourhoods(predictions + rng.normal(0, 1 / n, (n, 1)), cells, CELL_ROWS)
    sizes, ranks = np.bincount(cells), np.empty(n)
    ranks[np.lexsort((order, cells))] = np.arange(n) + rng.random(n)
    shares = (ranks - (sizes.cumsum() - sizes)[cells]) / sizes[cells]
    equals = class_codes(np.column_stack([cells, side.codes]))
    middles = (np.bincount(equals, shares) / np.bincount(equals))[equals]
    return Variable.of(shares[shuffled_within(equals, n, rng), None], side.name), middles


def _time_effects(data: PairedData, side: Variable) -> Array:
    """What a trend and cycles add to the condition's prediction of the mean, and of the spread."""
    scores = normal_scores(side.columns)[:, 0]
    if (basis := time_basis(data.dependence, scores)).shape[1] == 1:
        return basis[:, :0]
    known = normal_scores(data.given.with_indicators) if data.given else basis[:, :0]
    slopes = np.linalg.lstsq(orthogonal(known, basis), scores)[0]
    rest = scores - known @ slopes
    both = np.column_stack([rest, np.abs(orthogonal(rest, basis))])
    return np.asarray(both - orthogonal(both, basis))
