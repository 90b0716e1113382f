"""LIME's sped-up solver, with its third way of weighting: one sparse linear system for the illumination."""

import cv2
import numpy as np

from ._kernels import Doubles, Floats, kernel

_SIGMA = 2.0
_EPSILON = 1e-3
_TOLERANCE = 1e-4  # within a tenth of a grey level of a direct solver
_MOST_ITERATIONS = 2000


def refine(initial: Floats, alpha: float) -> Doubles:
    """The T that minimises Σ (T − initial)² + alpha Σ w · (∇T)², where w is low across edges and high in texture."""
    height, width = initial.shape
    # A column and a row of zeros on each side spare the kernels every test for a border.
    target, down, right = np.zeros((3, height + 2, width + 2))
    target[1:-1, 1:-1] = initial
    for axis, weights in enumerate((down[1:-2, 1:-1], right[1:-1, 1:-2])):
        if weights.size:
            step = np.diff(initial, axis=axis)
            coherent = cv2.GaussianBlur(step, (0, 0), _SIGMA)
            weights[:] = alpha / ((np.abs(coherent) + _EPSILON) * (np.abs(step) + _EPSILON))
    return _solve(target.ravel(), right.ravel(), down.ravel(), width + 2).reshape(target.shape)[1:-1, 1:-1]


@kernel
def _solve(target: Doubles, right: Doubles, down: Doubles, width: int) -> Doubles:
    """Conjugate gradients behind a modified incomplete Cholesky factor, which SciPy lacks.

    `right` and `down` tie each pixel to its neighbours. They span six decades, too many for plain iteration.
    """
    size = len(target)
    diagonal, inverse_pivot = np.ones(size), np.ones(size)
    for i in range(width, size - width):
        left, up = i - 1, i - width
        diagonal[i] = 1 + right[i] + right[left] + down[i] + down[up]
        taken = right[left] * (right[left] + down[left]) * inverse_pivot[left]
        taken += down[up] * (down[up] + right[up]) * inverse_pivot[up]
        inverse_pivot[i] = 1 / (diagonal[i] - taken)

    solution, residual, previous_error = np.zeros(size), target.copy(), 1.0
    guess, direction, effect = np.zeros(size), np.zeros(size), np.zeros(size)
    for _ in range(_MOST_ITERATIONS):
        for i in range(width, size - width):
            from_above = (residual[i] + down[i - width] * guess[i - width]) * inverse_pivot[i]
            guess[i] = from_above + right[i - 1] * inverse_pivot[i] * guess[i - 1]
        error = 0.0
        for i in range(size - width - 1, width - 1, -1):
            from_below = guess[i] + down[i] * inverse_pivot[i] * guess[i + width]
            guess[i] = from_below + right[i] * inverse_pivot[i] * guess[i + 1]
            error += residual[i] * guess[i]
        if error <= _TOLERANCE**2 * size:
            return solution
        for i in range(size):
            direction[i] = guess[i] + error / previous_error * direction[i]
        curvature, previous_error = 0.0, error
        for i in range(width, size - width):
            across = right[i] * direction[i + 1] + right[i - 1] * direction[i - 1]
            along = down[i] * direction[i + width] + down[i - width] * direction[i - width]
            effect[i] = diagonal[i] * direction[i] - across - along
            curvature += direction[i] * effect[i]
        for i in range(size):
            solution[i] += error / curvature * direction[i]
            residual[i] -= error / curvature * effect[i]
    raise ArithmeticError("the illumination did not converge; lower alpha")
