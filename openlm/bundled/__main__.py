"""python -m openlm.bundled CKPT: make that policy the bundled one of its task."""

import sys
from pathlib import Path

from openlm.runs import ckpt

if __name__ == "__main__":
    source = Path(sys.argv[1])
    ckpt.export(source, Path(__file__).with_name(f"{ckpt.load(source).task.name}.ckpt"))
