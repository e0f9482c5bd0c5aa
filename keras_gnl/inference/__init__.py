"""A fitted model at work: result tables, scores, streams and files."""
