"""A p-value for every pair, whether or not it has an edge.

    p(j -> i) = min over j's terms of (p(term) / prior(term))

This weighted Bonferroni bound pays for the choice of lag, kind and regime. Each
term has the score test of `edge_tests`, given the target's own past and its
other sources. A pair that is in the regression is tested as if it were not, so
being selected earns it nothing.
"""

import numpy as np
import scipy.fft
import scipy.special
import scipy.stats

from keras_gnl.switching_var.edge_tests import EdgeTests
from keras_gnl.switching_var.model import SwitchingVAR
from keras_gnl.switching_var.stepwise import ALWAYS


def edge_evidence(var: SwitchingVAR) -> np.ndarray:
    """Returns `-log(p)` as `[slot, target]`; below 0 where the bound passes 1.

    The design's penalties must be unscaled, since they tell the priors.
    """
    design, lists, count = var.design, var.design.candidates, var.num_regimes
    priors = scipy.stats.chi2.sf(design.penalties, 1)
    priors *= len(var.fits) / priors[1:].sum()
    by_regime = np.r_[1, np.full(count, 1 / count)] / 2 if count > 1 else [1]
    evidence = _of_single_terms(var, priors, np.array(by_regime))
    for target, fit in enumerate(var.fits):
        tests = EdgeTests(design, target, var.target_probs[target], fit)
        for source, places in tests.terms.items():
            column, factor, regime = fit.terms[places].T
            prior = priors[column] * np.take(by_regime, regime)
            prior /= np.where(factor, len(var.fits), 1)
            evidence[lists.slots(np.array(source), target), target] = np.log(
                prior
            ).sum() - scipy.stats.chi2.logsf(tests.score(source), len(places))
    # Lists were screened from all pairs.
    return evidence - np.log((len(var.fits) - 1) / (len(lists) - 1))


def _of_single_terms(
    var: SwitchingVAR, priors: np.ndarray, by_regime: np.ndarray
) -> np.ndarray:
    """Tests each column against the errors, for all pairs at once."""
    design, lists = var.design, var.design.candidates
    places, blocks, _ = design.offered
    size = scipy.fft.next_fast_len(blocks.shape[2], real=True)

    def views(series: np.ndarray) -> list[np.ndarray]:
        return [series, series**2, np.abs(scipy.fft.rfft(series, size)) ** 2]

    errors = var.errors() * design.weights
    evidence = np.full(lists.sources.shape, -np.inf)
    for regime, share in enumerate(by_regime):
        held = 1 if regime == ALWAYS else var.target_probs[:, regime - 1]
        mine = views(errors * held)
        for place, block in zip(places, blocks, strict=True):
            theirs = views(block - block.mean(axis=1, keepdims=True))
            match, robust, shifted = (
                lists.inner(a[:, None], b[None])[:, 0, 0].T
                for a, b in zip(mine, theirs, strict=True)
            )
            energy = mine[1].sum(axis=1) * theirs[1].sum(axis=1)[lists.sources]
            variance = np.maximum(robust, energy / blocks.shape[2]) + 1e-6
            # By Parseval's theorem, as the mean over all shifts.
            variance *= np.maximum(2 * shifted / size / (energy + 1e-6), 1)
            tail = scipy.special.log_ndtr(-np.abs(match) / np.sqrt(variance))
            found = np.log(priors[place[0]] * share / 2) - tail
            np.maximum(evidence, found, out=evidence)
    return evidence
