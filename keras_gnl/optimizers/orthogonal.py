"""Gives all directions of a matrix's step the same length."""

from keras import ops

from keras_gnl.tensors import Tensor

POLYNOMIAL = (3.4445, -4.775, 2.0315)
"""Jordan et al. (2024): five rounds take singular values to 0.7 to 1.2."""

STEP_SIZE = 0.2
"""The usual root mean square of Adam's step, so that one rate suits both."""


def orthogonalized(matrix: Tensor) -> Tensor:
    """Returns `matrix` with about equal singular values; zeros stay zeros."""
    if matrix.shape[0] > matrix.shape[1]:
        return ops.transpose(orthogonalized(ops.transpose(matrix)))
    linear, cubic, quintic = POLYNOMIAL
    matrix *= ops.rsqrt(ops.sum(ops.square(matrix)) + 1e-20)
    for _ in range(5):
        gram = ops.einsum("ik,jk->ij", matrix, matrix)
        gram = cubic * gram + quintic * ops.matmul(gram, gram)
        matrix = linear * matrix + ops.matmul(gram, matrix)
    return matrix * (STEP_SIZE * matrix.shape[1] ** 0.5)
