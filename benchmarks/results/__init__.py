"""Every figure in the docs. `python -m benchmarks.results` measures them and writes their page."""
