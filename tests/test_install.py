"""The project away from its checkout: a wheel, a git URL, and the Dockerfile's steps."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
from importlib import metadata
from pathlib import Path

import pytest

from tests.helpers import FIGURE_1, QUICK, ROOT, SMALL, read_json, wait_for, write_lines

SHIPPED = (".py", ".yaml", ".html", ".ckpt", ".cu", ".cuh", ".cpp")
IGNORED = shutil.ignore_patterns("__pycache__")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_source(target):
    ignored = shutil.ignore_patterns(".*", "outputs", "build", "dist", "*.egg-info", "__pycache__")
    return shutil.copytree(ROOT, target, ignore=ignored)


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_elsewhere_it_runs_from_any_folder(tmp_path, origin):
    source, venv, elsewhere = copy_source(tmp_path / "source"), tmp_path / "venv", tmp_path / "any"
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", source)
        (package,) = (tmp_path / "dist").glob("*.whl")
    else:
        git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@localhost"]
        for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
            run(*git, *words)
        package = f"git+{source.as_uri()}"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        venv / "bin/python",
        "install",
        "--no-deps",
        package,
    )
    shutil.rmtree(source)
    # The dependencies are borrowed. A path in a .pth file does not bring the editable checkout.
    (site,) = venv.glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    def relative(root):
        files = (path for path in root.rglob("*") if path.suffix in SHIPPED)
        return {path.relative_to(root) for path in files}

    in_conf = {"conf" / path for path in relative(ROOT / "conf")}
    assert relative(site / "openlm") == relative(ROOT / "openlm") | in_conf
    elsewhere.mkdir()
    if origin == "wheel":
        train = ["train", "model=mlp_128", "cuda_paths=emulate", "hydra.run.dir=run", *QUICK]
        assert "exact accuracy" in run(venv / "bin/openlm", *train, cwd=elsewhere)
        assert read_json(elsewhere / "run/run.json")["paths"] == ["kernel", "replay"]
    assert "solved" in run(
        venv / "bin/openlm", "solve", write_lines(tmp_path / "a.jsonl", FIGURE_1), cwd=elsewhere
    )


def instructions():
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")
    return [tuple(line.split(maxsplit=1)) for line in text.splitlines() if line[:1].isupper()]


def test_the_build_context_is_what_the_dockerfile_copies():
    copied = {name for word, rest in instructions() if word == "COPY" for name in rest.split()[:-1]}
    lines = (ROOT / ".dockerignore").read_text().splitlines()
    assert "*" in lines
    assert {line[1:] for line in lines if line.startswith("!")} == copied


def python_that_anyone_can_run():
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    for path in (Path(sys.executable).resolve(), Path("/usr/bin", version)):
        if path.exists() and (os.geteuid() or all(p.stat().st_mode & 1 for p in path.parents)):
            return path
    return pytest.skip("no Python that another user may run")


def link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def base_image(root):
    """What the base image provides: a python, pip and torch, and none of OpenLM's other needs."""
    (root / "bin").mkdir()
    (root / "bin/python").symlink_to(python_that_anyone_can_run())
    for name in ("pip", "torch"):
        distribution = metadata.distribution(name)
        for top in {file.parts[0] for file in distribution.files} - {".."}:
            shutil.copytree(
                distribution.locate_file(top), root / "site" / top, copy_function=link_or_copy
            )
    path = f"{root / 'bin'}:{os.environ['PATH']}"
    return os.environ | {"PATH": path, "PYTHONPATH": str(root / "site")}


@pytest.fixture
def root():
    with tempfile.TemporaryDirectory() as folder:  # pytest's own folders are closed to others
        Path(folder).chmod(0o755)
        yield Path(folder)


def test_the_dockerfile_step_by_step_without_an_engine(root):
    env, folder, image = base_image(root), root, {}
    for word, original in instructions():
        rest = re.sub(r"(?<![\w/])/(opt|app)\b", rf"{root}/\1", original)
        image[word] = rest
        if word in ("ARG", "ENV"):
            for name, value in (pair.split("=", 1) for pair in rest.split()):
                env[name] = value.replace("${PATH}", env["PATH"])
        elif word == "WORKDIR":
            (folder := Path(rest)).mkdir(parents=True, exist_ok=True)
        elif word == "COPY":
            *sources, target = rest.split()
            for source in (ROOT / name for name in sources):
                if source.is_dir():
                    shutil.copytree(source, folder / target, ignore=IGNORED)
                else:
                    shutil.copy(source, folder / target)
        elif word == "RUN":
            as_me = rest if os.geteuid() == 0 else re.sub(r"-o \d+ -g \d+", "", rest)
            run("sh", "-c", as_me, cwd=folder, env=env)
    assert not list(root.glob("opt/venv/lib/*/site-packages/torch"))

    user, group = map(int, image["USER"].split(":"))
    assert user != 0
    options = {
        "cwd": folder,
        "env": {
            k: v for k, v in env.items() if not k.startswith(("WANDB_M", "WANDB_SERVICE", "XDG"))
        },
    }
    if os.geteuid() == 0:
        options |= {"user": user, "group": group, "extra_groups": []}
    entry, outputs = json.loads(image["ENTRYPOINT"]), Path(image["VOLUME"])
    assert "exact accuracy" in run(*entry, "model=mlp_128", *SMALL, **options)
    assert "Proved" in run("openlm", "certify", "bundled", **options)
    assert [path.name for path in folder.iterdir()] == ["outputs"]
    assert len(list(outputs.glob("*/*/wandb/offline-run-*"))) == 1

    endless = [*entry, *QUICK, "trainer.max_steps=1000000", "hydra.run.dir=outputs/stopped"]
    process = subprocess.Popen(endless, **options)
    wait_for((outputs / "stopped/curves.csv").exists, process)
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) == 143
    assert read_json(outputs / "stopped/run.json")["status"] == "stopped"
