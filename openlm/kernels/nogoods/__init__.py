"""The local search over nogoods. `search/reference.py` is its plain twin."""
