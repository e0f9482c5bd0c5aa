"""The default model, with its own layers."""
