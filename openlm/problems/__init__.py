"""Instances, readers, encodings, verifiers and printers. Nothing here needs torch."""
