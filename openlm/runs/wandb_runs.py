"""A job's run in W&B."""

import hashlib
import logging
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal

from openlm.core.building import Settings
from openlm.core.errors import InputError
from openlm.core.stop import Stopped
from openlm.runs.folder import RunFolder
from openlm.runs.tracking import Tracking

if TYPE_CHECKING:
    from wandb import Run

log = logging.getLogger(__name__)

Mode = Literal["online", "offline", "disabled"]

STEP = "trainer/global_step"  # the name that Lightning's WandbLogger gives the step
LENGTH = "by_length/length"
_PRIVATE: dict[str, Any] = {
    "host": "",
    "disable_git": True,
    "save_code": False,
    "x_disable_meta": True,
    "x_disable_machine_info": True,
    "x_save_requirements": False,
}


@contextmanager
def wandb_run(
    tracking: Tracking, folder: RunFolder, config: Settings, group: str | None
) -> Iterator["Run | None"]:
    """The job's own W&B run, closed with its true exit code. A resumed job keeps its run's id."""
    if tracking.kind != "wandb":
        yield None
        return
    mode = wandb_mode()
    import wandb

    record = folder.record()
    resumed = record.get("wandb_id") if record["command"] == "train" else None
    run_id = resumed or _new_id(folder, in_sweep=group is not None)
    tags = tracking.tags or [tag.strip() for tag in os.environ.get("WANDB_TAGS", "").split(",")]
    try:
        run = wandb.init(
            id=run_id,
            resume="allow" if resumed else None,
            mode=mode,
            dir=os.environ.get("WANDB_DIR") or folder.path,
            project=str(tracking.project),
            entity=tracking.entity,
            name=str(tracking.name or os.environ.get("WANDB_NAME") or folder.path.name),
            group=str(tracking.group or os.environ.get("WANDB_RUN_GROUP") or group or "") or None,
            tags=[str(tag) for tag in tags if str(tag)],
            job_type=os.environ.get("WANDB_JOB_TYPE") or record["command"],
            config=config,
            settings=wandb.Settings(console="off", **({} if tracking.send_machine else _PRIVATE)),
        )
    except (wandb.Error, ValueError) as error:
        advice = "set WANDB_MODE=offline or logger=csv to go without it"
        raise InputError(f"W&B did not start ({error}): {advice}") from error
    exit_code = 1
    try:
        folder.update(wandb_id=run_id)
        log.info("W&B: %s", run.url if mode == "online" else mode)
        run.define_metric(STEP)
        run.define_metric("*", step_metric=STEP)
        yield run
        exit_code = 0
    except Stopped as stopped:
        exit_code = stopped.exit_code
        raise
    finally:
        run.finish(exit_code=exit_code)


def _new_id(folder: RunFolder, in_sweep: bool) -> str:
    """WANDB_RUN_ID, if it is set. A sweep's jobs each add a suffix, to keep their runs apart."""
    given = os.environ.get("WANDB_RUN_ID")
    if given and in_sweep:
        return f"{given}-{hashlib.sha256(folder.path.name.encode()).hexdigest()[:8]}"
    return given or secrets.token_hex(6)


def wandb_mode() -> Mode:
    """Decide before `wandb.init`, which without a key would raise or prompt for ever."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    settings = wandb.setup(wandb.Settings(silent=True)).settings
    return choose_mode(settings.mode, settings.base_url)


def choose_mode(configured: str, base_url: str) -> Mode:
    if configured == "disabled":
        return "disabled"
    if configured in ("offline", "dryrun"):
        return "offline"
    if _has_key(base_url):
        return "online"
    if os.environ.get("WANDB_MODE") == "online":
        raise InputError("WANDB_MODE=online needs a key: set WANDB_API_KEY, or run `wandb login`")
    return "offline"


def _has_key(base_url: str) -> bool:
    """wandb looks in the environment, in its settings and in the netrc file, and asks no server."""
    from wandb.errors import AuthenticationError
    from wandb.sdk.lib.wbauth import authenticate_session

    try:
        found = authenticate_session(
            host=base_url, source="openlm", prompt=False, update_session=False
        )
    except AuthenticationError as error:
        raise InputError(f"W&B's key cannot be used: {error}") from None
    return found is not None


def log_by_length(run: "Run", headline: str, scores: Mapping[int, float | None]) -> None:
    """A curve whose x axis is the test length."""
    run.define_metric(f"by_length/{headline}", step_metric=LENGTH)
    for length in sorted(scores):
        if scores[length] is not None:
            run.log({LENGTH: length, f"by_length/{headline}": scores[length]})


def log_results(
    run: "Run", folder: RunFolder, metrics: Mapping[str, float | None], with_picture: bool
) -> None:
    """The final figures, perhaps the picture of a rollout, and the ckpt if the run made one."""
    import wandb

    results: dict[str, object] = {key: value for key, value in metrics.items() if value is not None}
    if with_picture and folder.picture_file.exists():
        results["rollout"] = wandb.Image(str(folder.picture_file))
    run.log(results)
    if folder.ckpt.exists():
        artifact = wandb.Artifact(f"policy-{run.id}", type="model")
        # Not staged in the home folder, so an offline run syncs from its own folder alone.
        artifact.add_file(str(folder.ckpt), policy="immutable", skip_cache=True)
        run.log_artifact(artifact)
