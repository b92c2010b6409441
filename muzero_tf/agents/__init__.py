"""The algorithms, a folder each. `registry` has the table of them."""
