"""`solver=llm`: a language model as a solver of any task that has prompts."""

import logging
import os
import re
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Annotated, Any
from urllib.parse import urlsplit

from openlm.core.abilities import Prompts, Reply
from openlm.core.batch import Batch, Context
from openlm.core.errors import InputError
from openlm.core.problem import Line
from openlm.core.settings import Setting, check_settings
from openlm.core.solver import Solver
from openlm.core.task import Task
from openlm.core.verdicts import Verdicts
from openlm.llm.client import Client, RejectedError, TransportError

log = logging.getLogger(__name__)

_TOKEN_FIELDS = ("max_tokens", "max_completion_tokens")
_GIVE_UP_AFTER = 32  # requests in a row that cannot even connect: nothing listens there
_REJECTIONS = 32  # with no request answered, so many show that the fault is not the prompts'

Outcome = dict[str, Any] | TransportError | RejectedError


@dataclass
class LanguageModel(Solver):
    """Asks a language model for each answer, through an OpenAI-compatible server."""

    base_url: Annotated[
        str | None, Setting("An OpenAI-compatible endpoint, such as http://localhost:8000/v1.")
    ] = None
    model: Annotated[str | None, Setting("The model's name on that server.")] = None
    api_key_env: Annotated[
        str | None,
        Setting("The name of the variable that holds the key. A local server needs none."),
    ] = None
    max_tokens: Annotated[int, Setting("The most tokens of a reply.", low=1)] = 8192
    token_field: Annotated[
        str,
        Setting(
            "The request's field for that. OpenAI's reasoning models take the second.",
            choices=_TOKEN_FIELDS,
        ),
    ] = "max_tokens"
    temperature: Annotated[float | None, Setting("null is the server's default.", low=0)] = None
    extra_body: Annotated[
        dict[str, object],
        Setting("More fields of the request, as +solver.extra_body.reasoning_effort=low."),
    ] = field(default_factory=dict)
    template: Annotated[str | None, Setting("A text file in place of the built-in prompt.")] = None
    concurrency: Annotated[int, Setting("The requests at one time.", low=1, high=1000)] = 8
    timeout: Annotated[float, Setting("The seconds for one request.", low=0.001)] = 600
    retries: Annotated[int, Setting("How often a failed request is sent again.", low=0)] = 3
    cache_dir: Annotated[
        str, Setting("Where replies are saved, so that none is paid for twice.")
    ] = "outputs/llm_cache"
    seed: Annotated[int, Setting("It is not sent. Another seed gets fresh replies.")] = 0

    def __post_init__(self) -> None:
        self._check()
        self._template = None if self.template is None else Path(str(self.template))
        cache = Path(str(self.cache_dir)).expanduser()
        self._client = Client(str(self.base_url), self._key(), cache, self.timeout, self.retries)
        cache.mkdir(parents=True, exist_ok=True)  # so that it fails before a reply is paid for
        self._asked: Counter[Path] = Counter()
        self._kinds: Counter[str] = Counter()
        self._notes: list[Line] = []
        self._tokens: list[int] = []
        self._seconds: list[float] = []
        self._errors: list[str] = []
        self._rejections: list[str] = []
        self._only_reasoning = 0  # replies that ended by themselves, with no other text
        self._unconnected = self._replies = self._cut_prompts = 0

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
        check_settings(self, "solver")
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

    def check(self, task: Task) -> None:
        if not isinstance(task, Prompts):
            raise InputError(f"solver=llm needs a task with prompts, which task={task.name} is not")
        self._failure_kinds = task.failure_kinds
        self._write_prompts = task.prompter(self._template)
        self._read_replies = task.read_replies

    @property
    def label(self) -> str:
        return str(self.model)

    def solve(self, context: Context, batch: Batch) -> object:
        if not hasattr(self, "_write_prompts"):
            self.check(context.task)
        prompts = self._write_prompts(batch.instances)
        requests = list(map(self._request, prompts))
        files = list(map(self._file, requests))
        outcomes = self._fetch(requests, files, context.advance)
        replies = [
            self._read(*pair) if isinstance(pair[0], dict) else None
            for pair in zip(outcomes, prompts, strict=True)
        ]
        answers, kinds = self._read_replies(batch.instances, replies)
        self._notes = list(map(self._note, outcomes, kinds, files))
        return answers

    def _note(self, outcome: Outcome, kind: str, file: Path) -> Line:
        if isinstance(outcome, dict):
            return {"kind": kind, "usage": outcome["usage"], "saved_in": str(file)}
        if isinstance(outcome, RejectedError):
            return {"kind": "rejected", "reason": str(outcome)}
        self._errors.append(str(outcome))
        return {"kind": "transport", "reason": str(outcome)}

    def _request(self, prompt: str) -> dict[str, object]:
        messages = [{"role": "user", "content": prompt}]
        request = {
            "model": str(self.model),
            "messages": messages,
            self.token_field: self.max_tokens,
        }
        if self.temperature is not None:
            request["temperature"] = self.temperature
        return request | self.extra_body

    def _file(self, request: dict[str, object]) -> Path:
        """An instance that occurs twice gets two replies."""
        first = self._client.file_for(request, [self.seed, 1])
        self._asked[first] += 1
        return self._client.file_for(request, [self.seed, self._asked[first]])

    def _read(self, saved: Any, prompt: str) -> Reply:
        # No tokenizer joins words, so a prompt has at least about as many tokens as words.
        read = (saved["usage"] or {}).get("prompt_tokens")
        self._cut_prompts += isinstance(read, int) and 0 < read < 0.8 * len(
            re.findall(r"\S+", prompt)
        )
        tokens = (saved["usage"] or {}).get("completion_tokens")
        if isinstance(tokens, int):
            self._tokens.append(tokens)
        self._seconds.append(saved["seconds"])
        is_blank = not saved["content"].strip() and saved["finish_reason"] != "length"
        self._only_reasoning += is_blank and bool(saved.get("reasoning"))
        return Reply(
            saved["content"],
            cut_off=saved["finish_reason"] == "length" or tokens == self.max_tokens,
            refused=bool(saved["refusal"]) or saved["finish_reason"] == "content_filter",
        )

    def _fetch(
        self, requests: list[dict[str, object]], files: list[Path], advance: Callable[[int], None]
    ) -> list[Outcome]:
        """Ask for what the cache lacks. The threads are daemons, so a stop waits for no reply."""
        outcomes: dict[int, Outcome] = {}
        todo: SimpleQueue[int] = SimpleQueue()
        done: SimpleQueue[tuple[int, Outcome | Exception]] = SimpleQueue()
        for row, file in enumerate(files):
            if (saved := self._client.recall(file)) is None:
                todo.put(row)
            else:
                outcomes[row] = saved
        log.info("%d replies are saved already; asking for %d", len(outcomes), todo.qsize())
        advance(len(outcomes))
        self._replies += len(outcomes)
        halt = threading.Event()

        def work() -> None:
            while not halt.is_set():
                try:
                    row = todo.get_nowait()
                except Empty:
                    return
                try:
                    done.put((row, self._ask(requests[row], files[row], halt)))
                except Exception as error:
                    halt.set()
                    done.put((row, error))

        count = min(self.concurrency, todo.qsize())
        workers = [threading.Thread(target=work, daemon=True) for _ in range(count)]
        try:
            for worker in workers:
                worker.start()
            while len(outcomes) < len(requests):
                row, outcome = done.get()
                if not isinstance(outcome, dict | TransportError | RejectedError):
                    raise outcome
                self._replies += isinstance(outcome, dict)
                if isinstance(outcome, RejectedError):
                    self._rejections.append(str(outcome))
                    if len(self._rejections) >= _REJECTIONS:
                        self._refuse_if_all_are_rejected()
                outcomes[row] = outcome
                advance(1)
        finally:
            halt.set()
        for worker in workers:
            worker.join()
        return [outcomes[row] for row in range(len(requests))]

    def _refuse_if_all_are_rejected(self) -> None:
        if self._rejections and not self._replies:
            raise InputError(f"every request so far was rejected. {self._rejections[0]}")

    def _ask(self, request: dict[str, object], file: Path, halt: threading.Event) -> Outcome:
        if self._unconnected >= _GIVE_UP_AFTER:
            return TransportError(f"not asked, after {_GIVE_UP_AFTER} failures to connect")
        try:
            outcome: Outcome = self._client.ask(request, file, halt)
        except (RejectedError, TransportError) as error:
            outcome = error
        connected = not isinstance(outcome, TransportError) or outcome.connected
        self._unconnected = 0 if connected else self._unconnected + 1
        return outcome

    def account(self, verdicts: Verdicts) -> None:
        counted = getattr(verdicts, "scored", verdicts.solved | True)
        scored = zip(self._notes, counted.tolist(), strict=True)
        self._kinds.update(str(note["kind"]) for note, counts in scored if counts)

    def notes(self) -> list[Line]:
        return self._notes

    def summary(self) -> dict[str, float | None]:
        self._refuse_if_all_are_rejected()
        if self._rejections:
            first = self._rejections[0]
            count = len(self._rejections)
            log.warning(
                "%d prompts were rejected, and are left out of every share. %s", count, first
            )
        if self._cut_prompts:
            log.warning(
                "%d prompts were probably cut: the server read fewer tokens than they have words. "
                "Raise its context length, and remove those replies from solver.cache_dir",
                self._cut_prompts,
            )
        if self._only_reasoning:
            log.warning(
                "%d replies have text only in their reasoning field, which is not graded. Check "
                "that the server's reasoning parser suits this model",
                self._only_reasoning,
            )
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
                f"failure/{kind}": self._kinds[kind] / total if total else None
                for kind in self._failure_kinds
            },
            "transport_errors": len(self._errors),
            "rejected_prompts": len(self._rejections),
            "cut_prompts": self._cut_prompts,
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
