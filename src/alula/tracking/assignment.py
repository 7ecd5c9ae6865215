"""Pairing two sets of animals at the least cost."""

import numpy as np


def cheapest_pairs(costs: np.ndarray, max_cost: float) -> list[tuple[int, int]]:
    """The rows and columns of the cheapest pairing, among pairs that cost less than `max_cost`."""
    if not costs.size:
        return []
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(np.fmin(costs, max_cost))
    return [(row, column) for row, column in zip(rows, columns, strict=True) if costs[row, column] < max_cost]


def lead_over_rivals(costs: np.ndarray, max_cost: float, row: int, column: int) -> float:
    """How much more the cheapest pairing would cost without this pair of it. What stays unpaired costs `max_cost`."""

    def saving(table: np.ndarray) -> float:
        return float(sum(max_cost - table[pair] for pair in cheapest_pairs(table, max_cost)))

    without = costs.copy()
    without[row, column] = np.inf
    return saving(costs) - saving(without)
