"""What OpenLM does, on objects: `fit` a policy, `score` a solver, and `solve` within a budget.

Nothing here knows of dotted keys or command lines. The commands and the API are its two clients.
"""
