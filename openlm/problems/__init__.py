"""Each problem as it is read, verified and printed."""
