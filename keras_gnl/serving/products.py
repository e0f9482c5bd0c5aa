"""Lays out the weights of matrix products once, not at each request."""

import math
from collections.abc import Callable

import numpy as np
import tensorflow as tf

MIN_SPARSE_SIZE = 1_000_000
"""Fewer weights than this stay in the cache, where dense products win."""

MAX_SPARSE_SHARE = 0.02

Product = Callable[[tf.Tensor], tf.Tensor]


class Products:
    """Rewrites products of which one factor is known.

    Args:
        arrays: The known tensors, by name.
        constant: Puts an array into the graph.
    """

    def __init__(
        self,
        arrays: dict[str, np.ndarray],
        constant: Callable[[np.ndarray], tf.Tensor],
    ) -> None:
        self._arrays, self._constant = arrays, constant
        self._made: dict[tuple, Product | None] = {}

    def rewrite(
        self,
        op: tf.Operation,
        factors: list[tf.Tensor],
        value: Callable[[tf.Tensor], tf.Tensor],
    ) -> list[tf.Tensor] | None:
        """Returns the outputs of a faster `op`, or `None` if there is none.

        Args:
            op: Any operation.
            factors: Its inputs.
            value: Returns what stands for one of them in the new graph.
        """
        known = [factor.name in self._arrays for factor in factors]
        if sorted(known) != [False, True] or not (labels := _labels(op)):
            return None
        side = known.index(True)
        other = factors[1 - side]
        key = (factors[side].name, labels[side], labels[1 - side], labels[2])
        if key not in self._made:
            self._made[key] = self._product(op, *key)
        if not (product := self._made[key]):
            return None
        result = product(value(other))
        result.set_shape(op.outputs[0].shape)
        return [result]

    def _product(
        self, op: tf.Operation, name: str, fixed: str, other: str, out: str
    ) -> Product | None:
        weights = self._arrays[name]
        sparse = (
            weights.size >= MIN_SPARSE_SIZE
            and np.count_nonzero(weights) <= MAX_SPARSE_SHARE * weights.size
        )
        if not sparse and op.type != "Einsum":
            return None
        shared = "".join(a for a in other if a in fixed and a in out)
        summed = "".join(a for a in other if a in fixed and a not in out)
        rest = "".join(a for a in other if a not in fixed and a in out)
        own = "".join(a for a in out if a not in other)
        sizes = dict(zip(fixed, weights.shape, strict=True))
        if not sparse:
            # On the right, the weights' long axis fills the vector registers.
            laid = shared + summed + own
            dense = self._constant(np.einsum(f"{fixed}->{laid}", weights))
            equation = f"{other},{laid}->{out}"
            return lambda tensor: tf.einsum(equation, tensor, dense)
        weights = np.einsum(f"{fixed}->{shared}{own}{summed}", weights)

        blocks, rows, columns = (
            math.prod(sizes[a] for a in part) for part in (shared, own, summed)
        )
        matrix = self._block_diagonal(weights.reshape(blocks, rows, columns))

        def product(tensor: tf.Tensor) -> tf.Tensor:
            tensor = tf.einsum(f"{other}->{shared}{summed}{rest}", tensor)
            tail = tf.shape(tensor)[len(shared + summed) :]
            result = tf.sparse.sparse_dense_matmul(
                matrix, tf.reshape(tensor, (blocks * columns, -1))
            )
            head = tf.constant([sizes[a] for a in shared + own], "int32")
            result = tf.reshape(result, tf.concat([head, tail], 0))
            return tf.einsum(f"{shared}{own}{rest}->{out}", result)

        return product

    def _block_diagonal(self, blocks: np.ndarray) -> tf.SparseTensor:
        count, rows, columns = blocks.shape
        block, row, column = filled = np.nonzero(blocks)
        places = np.column_stack([block * rows + row, block * columns + column])
        return tf.SparseTensor(
            self._constant(places),
            self._constant(blocks[filled]),
            (count * rows, count * columns),
        )


def _labels(op: tf.Operation) -> list[str] | None:
    """Returns the axes of a product's factors and result, as in `einsum`.

    Products that broadcast or take a diagonal get `None`.
    """
    if op.type == "Einsum":
        labels = op.get_attr("equation").decode().replace("->", ",").split(",")
    elif flags := {
        "MatMul": ("transpose_a", "transpose_b"),
        "BatchMatMulV2": ("adj_x", "adj_y"),
    }.get(op.type):
        batch = "abcdefgh"[: (op.outputs[0].shape.rank or 2) - 2]
        labels = [
            batch + (pair[::-1] if op.get_attr(flag) else pair)
            for pair, flag in zip(("ij", "jk"), flags, strict=True)
        ] + [batch + "ik"]
    else:
        return None
    sizes: dict[str, int | None] = {}
    for axes, factor in zip(labels, op.inputs, strict=False):
        if "." in axes or not len(set(axes)) == len(axes) == factor.shape.rank:
            return None
        for axis, size in zip(axes, factor.shape, strict=True):
            if sizes.setdefault(axis, size) != size:
                return None
    return labels
