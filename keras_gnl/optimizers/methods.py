"""The ways to train the lasso penalty."""

METHODS = ("f", "pw", "pg", "apg", "proximal_adam")
