"""`make bench`: OpenLM beside its peers, in one run."""
