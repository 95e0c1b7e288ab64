"""Asking a language model, and classifying its reply."""
