"""The paper's measures (Equations 10 to 13), in percent."""

from statistics import mean

Matrix = list[list[float]]
"""Row i has the accuracy on each task so far, after task i was learned."""


def average_accuracy(matrix: Matrix) -> float:
    return mean(matrix[-1])


def forgetting(matrix: Matrix) -> float:
    """How far each earlier task ended below its best. Lower is better."""
    *earlier, last = matrix
    return mean(max(row[j] for row in earlier[j:]) - last[j] for j in range(len(earlier)))


def backward_transfer(matrix: Matrix) -> float:
    """How far each earlier task ended above where it was when just learned. Higher is better."""
    *earlier, last = matrix
    return mean(last[j] - row[j] for j, row in enumerate(earlier))


def learning_accuracy(matrix: Matrix) -> float:
    return mean(row[i] for i, row in enumerate(matrix))
