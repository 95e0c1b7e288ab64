"""The compiled local searches, on NumPy arrays. Nothing here needs torch."""
