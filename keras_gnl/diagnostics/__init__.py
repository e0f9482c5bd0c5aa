"""What is asked of a fitted graph."""
