"""The entry points behind `openlm COMMAND`: the only code that sees Hydra."""
