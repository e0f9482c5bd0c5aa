"""Estimates a Markov-switching sparse vector autoregression, in NumPy.

    y[t+1, i] = noise + sum_k p[t, k, i] * prediction[t, k, i]
    prediction[t, k, i] = c[k, i] + sum_j,l a[k, l, j, i] * f(y[t-l, j])

`y` is each series' deviation from its baseline and level, `p` the probability
of regime k under a hidden Markov chain, and `f` the identity or an even
function. Few `a` are not zero: those are the edges j -> i. See Krolzig,
*Markov-Switching Vector Autoregressions* (1997).

`fit(panel, config)` returns a frozen `Result`. Its steps, in reading order:

| Module | Step |
|---|---|
| `config` | What may be chosen, and every number that sets policy |
| `estimator` | The entry, which calls the rest |
| `decomposition` | Takes out seasons, covariates and moving levels |
| `design` | The regressors, and the penalty on each |
| `screening` | In a large network, the candidates for each target |
| `selection` | The steady fit, the regimes, and the final tests |
| `aggregates` | The totals, which stay out of the same-step graphs |
| `regimes`, `hmm` | How many regimes there are, and when each holds |
| `model` | The switching VAR, with its E step and M step |
| `scores`, `stepwise`, `sweep` | One target's subset selection |
| `edge_tests`, `p_values` | Robust tests of its edges, and of all pairs |
| `bank` | The coefficients as arrays, for the attention layer |
| `readout`, `lag_means`, `least_deviations` | Forecasts for each step ahead |
| `hindsight`, `changes` | How later rows depart from a fitted bank |
| `known_regimes` | A refit that keeps its regimes, and may add one |
"""

from keras_gnl.switching_var.bank import Bank
from keras_gnl.switching_var.config import Config
from keras_gnl.switching_var.decomposition import StandardPanel, decompose
from keras_gnl.switching_var.estimator import Result, fit, refit_halves

__all__ = [
    "Bank",
    "Config",
    "Result",
    "StandardPanel",
    "decompose",
    "fit",
    "refit_halves",
]
