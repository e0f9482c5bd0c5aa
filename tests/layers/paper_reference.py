"""Equations 2 to 7 of the GNL paper, one node and one step at a time."""

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def influence(hidden, big_w, small_w, links, slope):
    """Equation 6: `alpha[j, i]` is the influence of j on i."""
    alpha = np.zeros(links.shape)
    for j in range(len(links)):
        receivers = np.flatnonzero(links[j])
        for i in receivers:
            score = small_w @ np.concatenate(
                [big_w @ hidden[j], big_w @ hidden[i]]
            )
            alpha[j, i] = np.exp(score if score > 0 else slope * score)
        if len(receivers):
            alpha[j] /= alpha[j].sum()
    return alpha


def run(series, hidden, weights, links, slope):
    """Returns the states `(time, nodes, units)` and the last influence."""
    w_f, w_e, w_g, w_r, w_u, big_w, small_w = weights
    states = []
    for snapshot in series:
        alpha = influence(hidden, big_w, small_w, links, slope)
        new = np.zeros(hidden.shape)
        for i, (x, h) in enumerate(zip(snapshot, hidden, strict=True)):
            z = sigmoid(
                sum(alpha[j, i] * big_w @ hidden[j] for j in range(len(links)))
            )
            xzh = np.concatenate([x, z, h])
            z_tilde, h_tilde = sigmoid(w_f @ xzh) * z, sigmoid(w_e @ xzh) * h
            g, r = sigmoid(w_g @ xzh), sigmoid(w_r @ xzh)
            for gate, z_used, h_used in [
                (g * r, z_tilde, h_tilde),
                ((1 - g) * r, z, h_tilde),
                (g * (1 - r), z_tilde, h),
                ((1 - g) * (1 - r), z, h),
            ]:
                new[i] += gate * np.tanh(
                    w_u @ np.concatenate([x, z_used, h_used])
                )
        hidden = new
        states.append(hidden)
    return np.array(states), influence(hidden, big_w, small_w, links, slope)


def weights_of(cell):
    """Returns a `GDUCell`'s weights as the paper's matrices."""
    gates = cell.gate_kernel.numpy().T.astype("float64")
    cuts = cell.attention.units + cell.units * np.arange(3)
    return (
        *np.split(gates, cuts),
        cell.update_kernel.numpy().T,
        cell.attention.kernel.numpy().T,
        cell.attention.score_kernel.numpy().T.ravel(),
    )
