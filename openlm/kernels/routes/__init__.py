"""Compiled loops for routes: the decisions of `model=attention`, and edits of an answer."""
