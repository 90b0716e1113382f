"""Chooses images for several mixes, so that each class has as nearly the same number of instances in all."""

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]

_COMMON = 1000
"""A class with fewer instances than this counts for less, so that it cannot unbalance the others."""
_BALANCE_OVER_CHANCE = 1000
_SWAP_CANDIDATES = 200
_MOST_SWAPS = 200


def choose(pools: list[Integers], quotas: Integers, seed: int) -> list[list[Integers]]:
    """`pools` has each side's images × classes, and `quotas` is mixes × sides. Returns rows, by mix and side.

    Each mix is a random sample, tilted towards some classes no more than the balance needs. The mixes share their
    random numbers, and so as many images as they can.
    """
    rng = np.random.default_rng(seed)
    totals = np.vstack(pools).sum(axis=0)
    expected = totals * quotas[0].sum() / sum(map(len, pools))
    weights = np.minimum(totals / _COMMON, 1) / np.maximum(expected, 1)
    luck = [rng.logistic(size=len(pool)) for pool in pools]
    chosen = [
        [np.argsort(own - pool @ tilt)[:quota] for pool, own, quota in zip(pools, luck, row, strict=True)]
        for tilt, row in zip(_tilts(pools, quotas, weights), quotas, strict=True)
    ]
    _swap(pools, chosen, weights, rng)
    return chosen


def _tilts(pools: list[Integers], quotas: Integers, weights: Floats) -> Floats:
    """Mixes × classes: what one instance adds to the log-odds that its image is drawn.

    This is the dual of: the most entropy, less a steep price on each class's squared distance from its mean.
    """
    everything, size = np.vstack(pools), quotas[0].sum()
    scale = everything.std(axis=0) + 1e-9
    features = [(pool - everything.mean(axis=0)) / scale for pool in pools]
    stiffness = 1 / (_BALANCE_OVER_CHANCE * size * (scale * weights) ** 2 + 1e-6)

    def unpack(variables: Floats) -> tuple[Floats, Floats]:
        tilts = variables[quotas.size :].reshape(len(quotas), -1)
        return variables[: quotas.size].reshape(quotas.shape), tilts - tilts.mean(axis=0)

    def dual(variables: Floats) -> tuple[float, Floats]:
        offsets, tilts = unpack(variables)
        value, by_offset, by_tilt = (stiffness * tilts**2).sum() / 2, np.zeros(quotas.shape), stiffness * tilts
        for mix, side in zip(*quotas.nonzero(), strict=True):
            odds = features[side] @ tilts[mix] + offsets[mix, side]
            chance = special.expit(odds)
            value += np.logaddexp(0, odds).sum() - offsets[mix, side] * quotas[mix, side]
            by_offset[mix, side] = chance.sum() - quotas[mix, side]
            by_tilt[mix] += chance @ features[side]
        return value / size, np.r_[by_offset.ravel(), (by_tilt - by_tilt.mean(axis=0)).ravel()] / size

    start = np.zeros(quotas.size + len(quotas) * len(weights))
    solution = optimize.minimize(dual, start, jac=True, method="L-BFGS-B", options={"maxiter": 300})
    return np.asarray(unpack(solution.x)[1] / scale)


def _swap(pools: list[Integers], chosen: list[list[Integers]], weights: Floats, rng: np.random.Generator) -> None:
    """Chance leaves each mix a few percent off. Swaps of single images mend that."""
    sums = np.array([sum(pool[rows].sum(axis=0) for pool, rows in zip(pools, own, strict=True)) for own in chosen])
    for _ in range(_MOST_SWAPS if len(chosen) > 1 else 0):
        before = sums.copy()
        for mix, own in enumerate(chosen):
            for pool, rows in zip(pools, own, strict=True):
                outside = np.ones(len(pool), bool)
                outside[rows] = False
                leaving, entering = (
                    rng.permutation(each)[:_SWAP_CANDIDATES] for each in (len(rows), np.flatnonzero(outside))
                )
                excess = (sums[mix] - np.delete(sums, mix, axis=0).mean(axis=0)) * weights
                without, added = excess - pool[rows[leaving]] * weights, pool[entering] * weights
                error = (without**2).sum(axis=1)[:, None] + 2 * without @ added.T + (added**2).sum(axis=1)
                if error.size and error.min() < 0.99 * (excess @ excess) - 1e-12:
                    old, new = np.unravel_index(error.argmin(), error.shape)
                    sums[mix] += pool[entering[new]] - pool[rows[leaving[old]]]
                    rows[leaving[old]] = entering[new]
        if np.array_equal(before, sums):
            break
