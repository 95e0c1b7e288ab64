"""Tables and plots from run folders. Nothing here needs torch or a W&B account."""
