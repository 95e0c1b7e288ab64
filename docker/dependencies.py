"""Print the requirements of OpenLM with the given extras, pinned, but with the image's torch.

The Dockerfile installs them before it copies the source, so a change of code reuses that layer.
"""

import sys
import tomllib
from importlib import metadata
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
requirements = project["dependencies"]
for extra in filter(None, sys.argv[1].split(",")):
    requirements += project["optional-dependencies"][extra]

pins = [pin for pin in Path("constraints.txt").read_text().splitlines() if "torch==" not in pin]
Path("pins.txt").write_text("\n".join([*pins, f"torch=={metadata.version('torch')}", ""]))
print("-c pins.txt", *requirements, sep="\n")
