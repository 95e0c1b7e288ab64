"""The Hydra configuration. It is installed as `openlm.conf`."""
