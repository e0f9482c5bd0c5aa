"""A short account of what a fit has learned, for a notebook."""

import html

from keras_gnl.data.tables import list_names
from keras_gnl.diagnostics.dynamics import Dynamics
from keras_gnl.inference.predictor import Predictor


def summary_html(predictor: Predictor) -> str:
    """Returns a small table. It reads no data, and runs no model."""
    schema, model = predictor.schema, predictor.model
    settings, seen = predictor.settings, predictor.seen
    covariates = [
        name
        for names in (schema.past, schema.future)
        for name in (*names.shared, *names.per_node)
    ]
    facts = {
        "Model": settings["model"],
        "Series": f"{len(schema.nodes):,}: {list_names(schema.nodes, 5)}",
        "Rows learned from": f"{seen.num_rows:,}" if seen.runs else "",
        "Window": f"{predictor.lookback:,}",
        "Horizon": f"{predictor.horizon:,}",
        "Seasons, in rows": ", ".join(str(s.rows) for s in schema.seasons),
        "Covariates": list_names(covariates, 5),
        "Likelihood": settings["likelihood"],
        "Intervals": f"{100 * settings['coverage']:g}%",
    }
    if model.has_bank:
        dynamics = Dynamics.of(predictor, "summary")
        edges, _, graphs = dynamics.weights.shape
        facts["Lagged edges"] = f"{edges:,}"
        facts["Graphs in the bank"] = str(graphs)
        facts["Series that wander"] = f"{(dynamics.smoothing > 0).sum():,}"
    rows = "".join(
        f'<tr><th>{term}</th><td style="text-align: left">'
        f"{html.escape(text)}</td></tr>"
        for term, text in facts.items()
        if text
    )
    # Notebooks would set a name between two "$" as a formula.
    return (
        '<table class="tex2jax_ignore mathjax_ignore">'
        f"<caption>Forecaster</caption>{rows}</table>"
    )
