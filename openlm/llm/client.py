"""One chat completion at a time from an OpenAI-compatible endpoint, through a cache on disk."""

import hashlib
import json
import logging
import re
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from openlm.core.atomic import write_json
from openlm.core.errors import InputError, import_extra
from openlm.runs.folder import read_json

log = logging.getLogger(__name__)

FORMAT = 1
LONGEST_WAIT = 120  # seconds; when a server asks for more, the run stops and says how long
_WORTH_RETRYING = (408, 409, 429)  # and every 5xx
_ABOUT_THE_PROMPT = (400, 413, 422)
_CAUSES = {
    401: "the key is wrong or missing (solver.api_key_env names its environment variable)",
    402: "the quota is exhausted",
    403: "the key may not do this",
    404: "the model or the address is unknown (check solver.model and solver.base_url)",
    429: "the quota is exhausted",
}
# The client adds headers from OPENAI_* variables. Any other server gets only these.
_NEUTRAL_HEADERS = re.compile(
    "host|accept(-encoding)?|connection|content-(type|length)|user-agent|x-stainless-.*",
    re.IGNORECASE,
)


class TransportError(Exception):
    """No reply came, even after retries. That says nothing about the model."""

    def __init__(self, message: str, connected: bool = True, retry: bool = False) -> None:
        super().__init__(message)
        self.connected, self.retry = connected, retry


class RejectedError(Exception):
    """The server refuses this request, perhaps for its prompt alone."""


class Client:
    """Safe to share between threads. The key is scrubbed from all that leaves this class."""

    def __init__(
        self, base_url: str, key: str | None, cache_dir: Path, timeout: float, retries: int
    ) -> None:
        self._openai = openai = import_extra("openai", "llm", "solver=llm")
        self._tenacity = import_extra("tenacity", "llm", "solver=llm")
        self._base_url = base_url.rstrip("/")
        self._key = key
        self._cache_dir = cache_dir
        self._retries = retries
        self._quiet_until = 0.0
        self._is_openai = (urlsplit(base_url).hostname or "").endswith(".openai.com")
        # The client's own retries cannot see an error in a 200, nor hold back the other threads.
        self._client = openai.OpenAI(
            base_url=base_url,
            api_key=key or "none",  # with None, the client would send OPENAI_API_KEY to any server
            timeout=timeout,
            max_retries=0,
            http_client=openai.DefaultHttpxClient(event_hooks={"request": [self._own_headers]}),
        )

    def _own_headers(self, request: Any) -> None:
        if not self._is_openai:
            for name in [name for name in request.headers if not _NEUTRAL_HEADERS.fullmatch(name)]:
                del request.headers[name]
            if request.url.host == urlsplit(self._base_url).hostname:
                request.headers["Authorization"] = f"Bearer {self._key or 'none'}"

    def file_for(self, request: dict[str, object], draw: list[int]) -> Path:
        """Where the reply is kept. `draw` tells equal requests apart."""
        identity = json.dumps([self._base_url, request, draw], sort_keys=True)
        return self._cache_dir / f"{hashlib.sha256(identity.encode()).hexdigest()}.json"

    def recall(self, file: Path) -> dict[str, Any] | None:
        try:
            saved = read_json(file)
        except InputError as error:
            log.warning("%s; asking again", error)
            return None
        return saved if "content" in saved else None

    def ask(self, request: dict[str, object], file: Path, halt: threading.Event) -> dict[str, Any]:
        """Raises `InputError` for a fault that every other request would meet too."""
        tenacity = self._tenacity
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: getattr(error, "retry", False)),
            stop=tenacity.stop_after_attempt(1 + self._retries),
            wait=tenacity.wait_exponential(0.5, max=8) + tenacity.wait_random(0, 0.25),
            sleep=halt.wait,
            reraise=True,
        )
        saved = {"format": FORMAT, "base_url": self._base_url, "request": request}
        saved |= retrying(self._in_turn, request, halt)
        write_json(file, saved)
        return saved

    def _in_turn(self, request: dict[str, object], halt: threading.Event) -> dict[str, object]:
        """A wait that the server has asked of one thread holds for all."""
        while (left := self._quiet_until - time.monotonic()) > 0 and not halt.is_set():
            halt.wait(left)
        if halt.is_set():
            raise TransportError("the run has ended")
        started = time.monotonic()
        return self._once(request) | {"seconds": time.monotonic() - started}

    def _once(self, request: dict[str, object]) -> dict[str, Any]:
        fields = dict(request)
        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=fields.pop("model"), messages=fields.pop("messages"), extra_body=fields
            ).http_response
        except self._openai.APIStatusError as error:
            raise self._fault(error.status_code, error.response) from None
        except self._openai.APIError as error:
            cause = self._scrub(f"{error} {error.__cause__ or ''}".strip())
            connected = type(error.__cause__).__name__ != "ConnectError"
            raise TransportError(cause, connected, retry=True) from None
        body = self._scrub(response.text)
        if (status := _status_in(body)) is not None:
            raise self._fault(status, response)
        return _parse(body)

    def _fault(self, status: int, response: Any) -> Exception:
        said = self._scrub(response.text)[:400]
        if (
            status >= 500 or status in _WORTH_RETRYING
        ) and "insufficient_quota" not in response.text:
            wait = _retry_after(response.headers)
            if wait is not None:
                self._quiet_until = max(self._quiet_until, time.monotonic() + wait)
                if wait > LONGEST_WAIT:
                    return InputError(
                        f"{self._base_url} asks for a wait of {wait:.0f} seconds: run the command "
                        f"again after that, as the replies so far are saved. HTTP {status}: {said}"
                    )
                if wait >= 1:
                    log.info("The server asks for a wait of %.0f seconds", wait)
            return TransportError(f"HTTP {status}: {said}", retry=True)
        cause = _CAUSES.get(status, "it refuses the request")
        local = status in _ABOUT_THE_PROMPT or (
            status == 403 and re.search("moderation|flagged", said)
        )
        if re.search("max_(completion_)?tokens|in the completion", said):
            if re.search("too (large|long|high)|context|at most|less than|exceed|range", said):
                cause += " (lower solver.max_tokens)"
            else:
                cause = f"{cause} (set solver.token_field to the name that it takes)"
                local = False
        message = f"{self._base_url}: {cause}. HTTP {status}: {said}"
        return RejectedError(message) if local else InputError(message)

    def _scrub(self, text: str) -> str:
        # A stand-in such as "x" is no secret, and replacing it would garble replies.
        return text.replace(self._key, "[key]") if self._key and len(self._key) >= 8 else text


def _status_in(body: str) -> int | None:
    """The status of an error that came with HTTP 200, as gateways send them. By default 502."""
    try:
        parsed = json.loads(body)
        choice = (parsed.get("choices") or [{}])[0]
        error = (
            parsed.get("error")
            or choice.get("error")
            or (parsed.get("object") == "error" and parsed)
        )
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        return None
    if not error:
        return None
    codes = [str(error.get(key)) for key in ("code", "status")] if isinstance(error, dict) else []
    return next((int(code) for code in codes if re.fullmatch("[45][0-9][0-9]", code)), 502)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 1e-3), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, unit * float(headers[name]))
    with suppress(KeyError, TypeError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None


def _parse(body: str) -> dict[str, Any]:
    try:
        completion = json.loads(body)
        choice = completion["choices"][0]
        message = choice["message"]
        usage = completion.get("usage")
        content = message.get("content") or ""
        if not isinstance(content, str):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        if choice.get("finish_reason") in ("error", "abort", "insufficient_system_resource"):
            raise TransportError(f"the server broke off: {choice['finish_reason']}", retry=True)
        return {
            "content": content,
            "reasoning": message.get("reasoning_content") or message.get("reasoning"),
            "refusal": message.get("refusal"),
            "finish_reason": choice.get("finish_reason"),
            "usage": usage if isinstance(usage, dict) else None,
        }
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        raise TransportError(
            f"the response is not a chat completion: {body[:200]}", retry=True
        ) from None
