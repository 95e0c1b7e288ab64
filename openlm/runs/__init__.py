"""Run folders, ckpt files, stop signals and loggers."""
