"""Random graphs that every way of running must agree on. `tools/dev differential` runs them."""
