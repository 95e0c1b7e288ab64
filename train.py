"""The same as `openlm train`."""

import sys

from openlm.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
