"""From the keys of conf/ to the objects that they describe, for the commands and the API alike."""
