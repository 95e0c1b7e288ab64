"""The local search on binary programs. `search/programs/plain.py` is its plain twin."""
