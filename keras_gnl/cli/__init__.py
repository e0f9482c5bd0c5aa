"""The `keras-gnl` command."""
