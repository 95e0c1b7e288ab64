"""Compiling and launching kernels, replaying graphs, and stand-ins for both on a CPU."""
