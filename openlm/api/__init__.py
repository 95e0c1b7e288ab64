"""What `openlm` exports for use from Python."""
