"""Parts from later papers, one to a file. `config.py` has their flags."""
