"""Binary programs: a linear cost and linear constraints over variables of 0 or 1."""
