"""`solver=llm`: a language model as a solver of OpenXOR."""

import logging
import os
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any
from urllib.parse import urlsplit

import torch

from openlm.core.errors import InputError, check_choice, check_int, check_number
from openlm.core.solver import Batch, Context
from openlm.llm.client import Client, TransportError
from openlm.tasks.openxor.baselines import OpenXORSolver
from openlm.tasks.openxor.files import instance_lines
from openlm.tasks.openxor.grading import Submission, as_answers
from openlm.tasks.openxor.instances import Answers
from openlm.tasks.openxor.prompt import load_template, write_prompt
from openlm.tasks.openxor.replies import FAILURES, Reply, classify
from openlm.tasks.openxor.verifier import Verdicts

log = logging.getLogger(__name__)

_TOKEN_FIELDS = ("max_tokens", "max_completion_tokens")
_GIVE_UP_AFTER = 32  # requests in a row that cannot even connect: nothing listens there
_LOST = Submission(None, "transport")

Outcome = dict[str, Any] | TransportError


@dataclass
class LanguageModel(OpenXORSolver):
    """conf/solver/llm.yaml describes the fields."""

    base_url: str | None = None
    model: str | None = None
    api_key_env: str | None = None
    max_tokens: int = 8192
    token_field: str = "max_tokens"
    temperature: float | None = None
    extra_body: dict[str, Any] = field(default_factory=dict)
    template: str | None = None
    concurrency: int = 8
    timeout: float = 600
    retries: int = 3
    cache_dir: str = "outputs/llm_cache"
    seed: int = 0

    def __post_init__(self) -> None:
        self._check()
        self._template = load_template(None if self.template is None else Path(str(self.template)))
        cache = Path(str(self.cache_dir)).expanduser()
        self._client = Client(str(self.base_url), self._key(), cache, self.timeout, self.retries)
        cache.mkdir(parents=True, exist_ok=True)  # so that it fails before a reply is paid for
        self._asked: Counter[Path] = Counter()
        self._kinds: Counter[str] = Counter()
        self._notes: list[dict[str, Any]] = []
        self._tokens: list[int] = []
        self._seconds: list[float] = []
        self._errors: list[str] = []
        self._unconnected = 0

    def _check(self) -> None:
        if not self.base_url or not self.model:
            raise InputError(
                "solver=llm has no default endpoint or model: set solver.base_url (as "
                "http://localhost:8000/v1) and solver.model"
            )
        try:
            url = urlsplit(str(self.base_url))
            valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise InputError("solver.base_url must be an address, as http://localhost:8000/v1")
        if url.username or url.query:
            raise InputError("solver.base_url may hold no login or query: use solver.api_key_env")
        check_int("solver.max_tokens", self.max_tokens, 1)
        check_choice("solver.token_field", self.token_field, _TOKEN_FIELDS)
        check_int("solver.concurrency", self.concurrency, 1, 1000)
        check_int("solver.retries", self.retries, 0)
        check_number("solver.timeout", self.timeout, 0.001)
        if self.temperature is not None:
            check_number("solver.temperature", self.temperature, 0)
        own = ("model", "messages", "stream", "n", *_TOKEN_FIELDS)
        if not isinstance(self.extra_body, dict) or self.extra_body.keys() & own:
            raise InputError(f"solver.extra_body must be a mapping without {', '.join(own)}")

    def _key(self) -> str | None:
        if self.api_key_env is None:
            return None
        name = str(self.api_key_env)
        if not (name.isidentifier() and name.isupper()):  # it may be the key itself: do not echo it
            raise InputError("solver.api_key_env must be a variable's name, as OPENAI_API_KEY")
        key = os.environ.get(name, "").strip()
        if not (key and key.isascii() and key.isprintable()):
            raise InputError(f"the variable {name} (solver.api_key_env) is not set to a key")
        return key

    @property
    def label(self) -> str:
        return str(self.model)

    def solve(self, context: Context, batch: Batch) -> Answers:
        instances = batch.instances
        requests = [self._request(line) for line in instance_lines(instances)]
        files = [self._file(request) for request in requests]
        outcomes = self._fetch(requests, files, context.advance)
        self._notes, given = [], []
        for outcome, file, length in zip(outcomes, files, instances.lengths.tolist(), strict=True):
            if isinstance(outcome, TransportError):
                self._errors.append(str(outcome))
                given.append(_LOST)
                self._notes.append({"kind": _LOST.kind, "reason": str(outcome)})
            else:
                given.append(classify(self._read(outcome), length))
                self._notes.append(
                    {"kind": given[-1].kind, "usage": outcome["usage"], "saved_in": str(file)}
                )
        delivered = torch.tensor([answer is not _LOST for answer in given], device=instances.device)
        return replace(as_answers(instances, given), reached_solver=delivered)

    def _request(self, instance: dict[str, Any]) -> dict[str, Any]:
        messages = [{"role": "user", "content": write_prompt(instance, self._template)}]
        request = {
            "model": str(self.model),
            "messages": messages,
            self.token_field: self.max_tokens,
        }
        if self.temperature is not None:
            request["temperature"] = self.temperature
        return request | self.extra_body

    def _file(self, request: dict[str, Any]) -> Path:
        """An instance that occurs twice gets two replies."""
        first = self._client.file_for(request, [self.seed, 1])
        self._asked[first] += 1
        return self._client.file_for(request, [self.seed, self._asked[first]])

    def _read(self, saved: dict[str, Any]) -> Reply:
        tokens = (saved["usage"] or {}).get("completion_tokens")
        if isinstance(tokens, int):
            self._tokens.append(tokens)
        self._seconds.append(saved["seconds"])
        return Reply(
            saved["content"],
            cut_off=saved["finish_reason"] == "length" or tokens == self.max_tokens,
            refused=bool(saved["refusal"]) or saved["finish_reason"] == "content_filter",
        )

    def _fetch(
        self, requests: list[dict[str, Any]], files: list[Path], advance: Callable[[int], None]
    ) -> list[Outcome]:
        """Ask for what the cache lacks. The threads are daemons, so a stop waits for no reply."""
        outcomes: dict[int, Outcome] = {}
        todo: SimpleQueue[int] = SimpleQueue()
        done: SimpleQueue[tuple[int, Any]] = SimpleQueue()
        for row, file in enumerate(files):
            if (saved := self._client.recall(file)) is None:
                todo.put(row)
            else:
                outcomes[row] = saved
        log.info("%d replies are saved already; asking for %d", len(outcomes), todo.qsize())
        advance(len(outcomes))
        halt = threading.Event()

        def work() -> None:
            while not halt.is_set():
                try:
                    row = todo.get_nowait()
                except Empty:
                    return
                try:
                    done.put((row, self._ask(requests[row], files[row])))
                except Exception as error:
                    halt.set()
                    done.put((row, error))

        try:
            for _ in range(min(self.concurrency, todo.qsize())):
                threading.Thread(target=work, daemon=True).start()
            while len(outcomes) < len(requests):
                row, outcome = done.get()
                if not isinstance(outcome, dict | TransportError):
                    raise outcome
                outcomes[row] = outcome
                advance(1)
        finally:
            halt.set()
        return [outcomes[row] for row in range(len(requests))]

    def _ask(self, request: dict[str, Any], file: Path) -> Outcome:
        if self._unconnected >= _GIVE_UP_AFTER:
            return TransportError(f"not asked, after {_GIVE_UP_AFTER} failures to connect")
        try:
            outcome: Outcome = self._client.ask(request, file)
        except TransportError as error:
            outcome = error
        connected = not isinstance(outcome, TransportError) or outcome.connected
        self._unconnected = 0 if connected else self._unconnected + 1
        return outcome

    def account(self, verdicts: Verdicts) -> None:
        scored = zip(self._notes, verdicts.scored.tolist(), strict=True)
        self._kinds.update(note["kind"] for note, counts in scored if counts)

    def notes(self) -> list[dict[str, Any]]:
        return self._notes

    def summary(self) -> dict[str, float | None]:
        if over := sum(tokens > self.max_tokens for tokens in self._tokens):
            log.warning(
                "%d replies used more than solver.max_tokens=%d: the server ignores %s, so try "
                "the other solver.token_field",
                over,
                self.max_tokens,
                self.token_field,
            )
        total = self._kinds.total()
        return {
            **{
                f"failure/{kind}": self._kinds[kind] / total if total else None for kind in FAILURES
            },
            "transport_errors": len(self._errors),
            "replies_over_token_limit": over,
            "mean_completion_tokens": _mean(self._tokens),
            # The time that each reply took when it was asked for, whether now or in an earlier run.
            "seconds_per_instance": _mean(self._seconds),
        }

    def shortfall(self) -> str | None:
        if not self._errors:
            return None
        return (
            f"{len(self._errors)} transport errors, which are left out of every share; run the "
            f"command again to ask for those instances. The first: {self._errors[0]}"
        )


def _mean(values: list[int] | list[float]) -> float | None:
    return sum(values) / len(values) if values else None
