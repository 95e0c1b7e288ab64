"""`openlm train` and `openlm evaluate` as Hydra applications, for one run or a sweep."""

import importlib
import logging
import os
import shlex
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from openlm.commands import config
from openlm.commands.search_path import prefer_users_files, users_folders
from openlm.commands.sweep import Refused, Sweep, SweepStart
from openlm.configuration.composer import conf_folder
from openlm.core import stop
from openlm.core.errors import InputError, explain, missing_extra
from openlm.runs import signals
from openlm.runs.console import notices, print_table
from openlm.runs.folder import RunFolder

if TYPE_CHECKING:
    from openlm.configuration.job import Job

log = logging.getLogger(__name__)

_PLUGIN_EXTRAS = {"launcher/joblib": "joblib", "launcher/submitit": "slurm", "/optuna": "optuna"}


@dataclass
class _Application:
    command: str
    arguments: list[str]
    full_argv: list[str]  # with the command's name, which Hydra must not see
    pid: int
    sweep: Sweep
    users_folders: list[Path]

    def run_single(self, cfg: DictConfig) -> None:
        job = self._job(cfg)
        try:
            self._run(job)
        except stop.Stopped:
            if not job.run.first_rank:
                return  # Lightning kills rank 0, mid-save, if another rank exits non-zero
            if self.command == "train" and job.run.folder is not None:
                source = job.settings["ckpt_path"] or "auto"
                resume_from = job.run.folder.ckpt if job.run.folder.ckpt.exists() else source
                self.say_how_to_resume("hydra.run.dir", job.run.folder.path, resume_from)
            raise

    def run_in_sweep(self, cfg: DictConfig) -> float | None:
        """A failure is only reported, so the other jobs run. Sweepers optimise the result."""
        sweep = self.sweep
        hydra_config = HydraConfig.get()
        if os.getpid() != self.pid:
            signals.install()

        def report(status: str, message: str = "") -> None:
            if self._is_first_rank(cfg):
                name = Path(hydra_config.runtime.output_dir).name
                sweep.report(hydra_config.job.num, name, status, message)

        signals.listen_to(sweep.relay)
        if stop.requested():
            report("not started")
            return None
        report("lost", "its process ended without a word")
        try:
            with stop.deferring(False), stop.interruptible(), sweep.gpu() as gpu:
                job = self._job(cfg)
                job.run.sweep = sweep.ledger.parent.name
                if gpu is not None and job.settings["trainer"]["devices"] == 1:
                    job.settings["trainer"]["devices"] = [gpu]
                score = self._run(job)
        except stop.Stopped:
            report("stopped")
            return None
        except (Exception, SystemExit) as error:
            if isinstance(error, SystemExit) and stop.requested():
                report("stopped", "requeued")
                raise  # submitit must exit without a result, to wait for the job's next turn
            log.error("error: %s", explain(error))
            report("failed", explain(error))
            return None
        report(
            "finished" if job.run.begun else "skipped", "" if job.run.begun else "finished earlier"
        )
        return score

    def say_how_to_resume(self, key: str, folder: Path, ckpt_path: Path | str) -> None:
        kept = [
            text for text in self.arguments if config.override_key(text) not in (key, "ckpt_path")
        ]
        added = [f"{key}={_quoted(folder)}", f"ckpt_path={_quoted(ckpt_path)}"]
        # Overrides must follow one another, and flags may stand on either side of them.
        after = max((n + 1 for n, text in enumerate(kept) if _is_override(text)), default=len(kept))
        words = [*self._program(), *kept[:after], *added, *kept[after:]]
        notices.print(f"To resume, run:\n{shlex.join(words)}", soft_wrap=True)

    def _program(self) -> list[str]:
        script = self.full_argv[0]
        if Path(script).name == f"{self.command}.py":
            return [sys.executable, script]
        return [sys.executable, "-m", "openlm", self.command]

    def _is_first_rank(self, cfg: DictConfig) -> bool:
        """A lone process is, whatever rank a scheduler's variables give it."""
        from openlm.runs import devices

        distributed = self.command == "train" and devices.may_have_ranks(cfg.trainer)
        return not distributed or devices.is_first_rank()

    def _job(self, cfg: DictConfig) -> "Job":
        from openlm.configuration.job import Job
        from openlm.experiment.run import Run

        folder = RunFolder(Path(HydraConfig.get().runtime.output_dir))
        config.check_added_keys(cfg, self.command)
        settings = config.resolve(cfg)
        run = Run(self.command, folder, config.for_the_record(cfg))
        run.first_rank = self._is_first_rank(cfg)
        in_files, choices = config.stated(self.users_folders)
        return Job(run, settings, config.overridden_keys(), choices=choices, keys_in_files=in_files)

    def _run(self, job: "Job") -> float | None:
        from openlm.core.memory import keep_freed_memory

        keep_freed_memory()
        sys.argv = self.full_argv  # Lightning starts the other ranks from it
        if not job.run.first_rank:
            logging.getLogger("openlm").setLevel(logging.WARNING)
        run = importlib.import_module(f"openlm.commands.{self.command}").run
        with signals.saving_before_requeue(), job.running():
            score: float | None = run(job)
        return score


def main(command: str, arguments: list[str]) -> int:
    for argument in filter(_is_override, arguments):
        config.refuse_secret(argument)
    prefer_users_files(arguments)
    sweep = SweepStart.sweep = Sweep()
    app = _Application(command, arguments, sys.argv, os.getpid(), sweep, users_folders(arguments))
    OmegaConf.register_new_resolver("job_name", sweep.job_name, replace=True)
    os.environ["HYDRA_FULL_ERROR"] = "1"  # raise errors to here, instead of printing them

    mistakes: list[Exception] = []

    def task(cfg: DictConfig) -> float | None:
        if app.sweep.path is not None:
            return app.run_in_sweep(cfg)
        try:
            app.run_single(cfg)
        except (InputError, OSError, OmegaConfBaseException) as error:
            mistakes.append(error)  # raised below: Hydra would print a line of its own first
        return None

    sys.argv = [sys.argv[0], *(config.for_hydra(arguments) if command == "train" else arguments)]
    outcomes = []
    try:
        hydra.main(str(conf_folder()), command, version_base="1.3")(task)()
        if mistakes:
            raise mistakes[0]
    except Refused as refused:
        raise refused.args[0] from None
    except HydraException as error:
        raise InputError(_hydra_message(error)) from error
    except OmegaConfBaseException as error:
        raise InputError(_first_line(error)) from error
    except Exception as error:
        if sweep.path is None:
            raise
        if not stop.requested():
            raise InputError(f"the sweep was cut short by {explain(error)}") from error
    finally:
        sys.argv = app.full_argv
        if sweep.path is not None:
            outcomes = _summarise(sweep)
    return _sweep_exit_code(app, outcomes) if sweep.path is not None else 0


def _summarise(sweep: Sweep) -> list[str]:
    outcomes = sweep.close()
    statuses = [outcome["status"] for outcome in outcomes]
    if outcomes:
        counts = ", ".join(f"{count} {status}" for status, count in Counter(statuses).items())
        rows = ([outcome[key] for key in ("name", "status", "message")] for outcome in outcomes)
        print_table(("job", "status", "note"), rows, title=f"Sweep {sweep.path}: {counts}")
    return statuses


def _sweep_exit_code(app: _Application, statuses: list[str]) -> int:
    if app.command == "train" and {"stopped", "not started", "lost"} & set(statuses):
        app.say_how_to_resume("hydra.sweep.dir", app.sweep.ledger.parent, "auto")
    if signum := stop.requested():
        raise stop.Stopped(signum)
    return 0 if set(statuses) <= {"finished", "skipped"} else 1


def _hydra_message(error: HydraException) -> str:
    message = str(error).split("Config search path:")[0].strip()
    for plugin, extra in _PLUGIN_EXTRAS.items():
        if plugin in message and "Could not find" in message:
            return missing_extra(extra, message.splitlines()[0])
    if override := getattr(error, "override", None):
        return (
            f"cannot parse the override {override}: write key=value, and put a value with spaces, "
            "accents, brackets or = in two pairs of quotes, as 'key=\"the value\"'"
        )
    if "To append to your config" in message:
        return f"{_first_line(error)} There is no such key: --help lists them all."
    if error.__cause__ is not None and message.startswith("Error merging override"):
        return f"{message}: {_first_line(error.__cause__)}"
    return message


def _first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0]


def _is_override(text: str) -> bool:
    return "=" in text and not text.startswith("-")


def _quoted(value: Path | str) -> str:
    """The value as Hydra's override grammar needs it."""
    text = str(value)
    if text.isascii() and all(letter.isalnum() or letter in "/._-" for letter in text):
        return text
    return '"' + text.replace('"', '\\"').replace("${", "\\${") + '"'
