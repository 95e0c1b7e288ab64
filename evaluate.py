"""The same as `openlm evaluate`."""

import sys

from openlm.cli import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
