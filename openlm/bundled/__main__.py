"""python -m openlm.bundled CKPT [TASK [NAME]]: bundle that policy, for its own task or for TASK.

The file is called after the task, which makes it that task's default, unless NAME is given.
"""

import sys
from pathlib import Path

from openlm.core.task import TASKS
from openlm.runs import ckpt, finding, reuse

if __name__ == "__main__":
    source = Path(sys.argv[1])
    trained = ckpt.load(source)
    task = reuse.as_trained(TASKS.find((*sys.argv[2:], trained.task.name)[0])(), trained.task)
    recipe = ckpt.read(source)[ckpt.KEY]["recipe"]
    name = (*sys.argv[3:], task.name)[0]
    ckpt.save(finding.BUNDLED / f"{name}.ckpt", ckpt.TrainedPolicy(task, trained.network), recipe)
