"""Mixed-integer programs: their verifier, their answers, and the operators that solve them."""
