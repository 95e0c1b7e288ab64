"""OpenXOR: choose XOR or NOP at each bit, so that the accumulator meets every constraint."""
