"""python -m openlm.bundled CKPT [TASK]: make that the bundled policy of its task, or of TASK."""

import sys
from pathlib import Path

from openlm.core.task import TASKS
from openlm.runs import ckpt, reuse

if __name__ == "__main__":
    source = Path(sys.argv[1])
    trained = ckpt.load(source)
    task = reuse.as_trained(TASKS.find((*sys.argv[2:], trained.task.name)[0])(), trained.task)
    recipe = ckpt.read(source)[ckpt.KEY]["recipe"]
    ckpt.save(ckpt.BUNDLED / f"{task.name}.ckpt", ckpt.TrainedPolicy(task, trained.network), recipe)
