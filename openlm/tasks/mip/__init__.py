"""`task=mip`."""
