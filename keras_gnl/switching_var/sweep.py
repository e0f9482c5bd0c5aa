"""A regression in which a term goes in or out at the cost of one sweep.

    G[i, j] -= G[i, k] * G[k, j] / G[k, k]

sweeps the Gram matrix on term k (Goodnight, 1979). The last column then holds
the weights, and its last entry the residual sum of squares.
"""

import numpy as np
import scipy.linalg.blas

MIN_VARIANCE = 1e-4
RIDGE = 1e-5


class SweepOperator:
    """The terms' and the target's Gram matrix, swept on the chosen terms.

    Args:
        gram: The Gram matrix, with the target last.
        num_rows: The rows that it sums.
        penalties: Each term's penalty; infinite if it is barred.
        uses: Array `(terms, edges)`, 1 where a term needs an edge.
        edge_penalties: The penalty of each edge, which its terms pay once.
        chosen: The terms to begin with.
    """

    def __init__(
        self,
        gram: np.ndarray,
        num_rows: int,
        penalties: np.ndarray,
        uses: np.ndarray,
        edge_penalties: np.ndarray,
        chosen: np.ndarray,
    ) -> None:
        self.num_rows, self.penalties, self.chosen = num_rows, penalties, chosen
        self.uses, self.edge_penalties = uses, edge_penalties
        self.gram = gram = gram.astype("float64", order="C")
        gram.flat[:: len(gram) + 1] += RIDGE * num_rows
        places = np.flatnonzero(chosen)
        rows = gram[places]
        inverse = np.linalg.inv(rows[:, places])
        swept = inverse @ rows
        gram -= rows.T @ swept
        swept[:, places] = -inverse
        gram[places], gram[:, places] = swept, swept.T

    def select(self, most: int) -> None:
        """Takes the best step, in or out, until none pays or `most` are in."""
        chosen, edges = self.chosen, self.uses * self.edge_penalties
        for _ in range(4 * len(chosen)):
            # A term pays for the edges that no other chosen term uses.
            alone = chosen @ self.uses == chosen[:, None]
            score = self.reductions() - self.penalties - np.vecdot(edges, alone)
            # Dropping comes first, which keeps the fit small.
            drops = np.where(chosen, score, 0)
            if drops[term := drops.argmin()] >= 0:
                score[chosen] = 0
                term = score.argmax()
                if score[term] <= 1e-6 or np.count_nonzero(chosen) >= most:
                    return
            self.flip(term)

    def flip(self, term: np.intp) -> None:
        """Sweeps a term in, or out."""
        gram = self.gram
        pivot, row = gram[term, term], gram[term].copy()
        scipy.linalg.blas.dger(-1 / pivot, row, row, a=gram.T, overwrite_a=True)
        gram[term] = gram[:, term] = row / abs(pivot)
        gram[term, term] = -1 / pivot
        self.chosen[term] = not self.chosen[term]

    def reductions(self) -> np.ndarray:
        """Returns what each term adds, beside the other chosen ones."""
        change = self.gram[-1, :-1] ** 2 / self.gram.diagonal()[:-1]
        ratio = np.log1p(np.maximum(change / -self._squares(), -0.999999))
        return max(self._freedom(), 0) * np.abs(ratio)

    def weights(self) -> np.ndarray:
        """Returns the chosen terms' weights."""
        return self.gram[-1, :-1][self.chosen]

    def variance(self) -> float:
        """Returns the variance that the chosen terms leave."""
        return self._squares() / max(self._freedom(), 1)

    def penalty(self) -> float:
        """Returns the sum of the penalties of the chosen terms and edges."""
        used = self.chosen @ self.uses > 0
        return (
            self.penalties[self.chosen].sum() + self.edge_penalties[used].sum()
        )

    def _squares(self) -> float:
        return max(self.gram[-1, -1], 0) + MIN_VARIANCE * self.num_rows

    def _freedom(self) -> int:
        return self.num_rows - int(np.count_nonzero(self.chosen))
