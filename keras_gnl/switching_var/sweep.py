"""A regression in which a term goes in or out at the cost of one sweep."""

import numpy as np
import scipy.linalg.blas

MIN_VARIANCE = 1e-4
RIDGE = 1e-5


class Tableau:
    """The terms' and the target's Gram matrix, swept on the chosen terms.

    Args:
        gram: The Gram matrix, with the target last.
        num_rows: The rows that it sums.
        prices: Each term's price; infinite if it is barred.
        uses: Array `(terms, edges)`, 1 where a term needs an edge.
        edge_prices: The price of each edge, which its terms pay once.
        chosen: The terms to begin with.
    """

    def __init__(
        self,
        gram: np.ndarray,
        num_rows: int,
        prices: np.ndarray,
        uses: np.ndarray,
        edge_prices: np.ndarray,
        chosen: np.ndarray,
    ) -> None:
        self.num_rows, self.prices, self.chosen = num_rows, prices, chosen
        self.uses, self.edge_prices = uses, edge_prices
        self.gram = gram = gram.astype("float64", order="C")
        gram.flat[:: len(gram) + 1] += RIDGE * num_rows
        places = np.flatnonzero(chosen)
        rows = gram[places]
        inverse = np.linalg.inv(rows[:, places])
        swept = inverse @ rows
        gram -= rows.T @ swept
        swept[:, places] = -inverse
        gram[places], gram[:, places] = swept, swept.T

    def descend(self, most: int) -> None:
        """Takes the best step, in or out, until none pays or `most` are in."""
        chosen, edges = self.chosen, self.uses * self.edge_prices
        for _ in range(4 * len(chosen)):
            # A term pays for the edges that no other chosen term uses.
            alone = chosen @ self.uses == chosen[:, None]
            worth = self.gains() - self.prices - np.vecdot(edges, alone)
            # Dropping comes first, which keeps the fit small.
            drops = np.where(chosen, worth, 0)
            if drops[term := drops.argmin()] >= 0:
                worth[chosen] = 0
                term = worth.argmax()
                if worth[term] <= 1e-6 or np.count_nonzero(chosen) >= most:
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

    def gains(self) -> np.ndarray:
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

    def price(self) -> float:
        """Returns the sum of the prices of the chosen terms and edges."""
        used = self.chosen @ self.uses > 0
        return self.prices[self.chosen].sum() + self.edge_prices[used].sum()

    def _squares(self) -> float:
        return max(self.gram[-1, -1], 0) + MIN_VARIANCE * self.num_rows

    def _freedom(self) -> int:
        return self.num_rows - int(np.count_nonzero(self.chosen))
