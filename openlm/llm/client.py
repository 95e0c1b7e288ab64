"""One chat completion at a time from an OpenAI-compatible endpoint, through a cache on disk."""

import hashlib
import json
import logging
import time
from pathlib import Path
from typing import Any

from openlm.core.errors import InputError, import_extra
from openlm.files.atomic import write_json
from openlm.runs.folder import read_json

log = logging.getLogger(__name__)

FORMAT = 1
_WORTH_RETRYING = (408, 409, 429)  # and every 5xx
_CAUSES = {
    401: "the key is wrong or missing (solver.api_key_env names its environment variable)",
    402: "the quota is exhausted",
    403: "the key may not do this",
    404: "the model or the address is unknown (check solver.model and solver.base_url)",
    429: "the quota is exhausted",
}


class TransportError(Exception):
    """No reply came, even after retries. That says nothing about the model."""

    def __init__(self, message: str, connected: bool = True) -> None:
        super().__init__(message)
        self.connected = connected


class Client:
    """Safe to share between threads. The key is scrubbed from all that leaves this class."""

    def __init__(
        self, base_url: str, key: str | None, cache_dir: Path, timeout: float, retries: int
    ) -> None:
        self._openai = openai = import_extra("openai", "llm", "solver=llm")
        self._base_url, self._key, self._cache_dir = base_url.rstrip("/"), key, cache_dir
        self._client = openai.OpenAI(
            base_url=base_url,
            api_key=key or "none",  # with None, the client would send OPENAI_API_KEY to any server
            timeout=timeout,
            max_retries=retries,
            http_client=openai.DefaultHttpxClient(event_hooks={"response": [_no_retry_on_quota]}),
        )

    def file_for(self, request: dict[str, Any], draw: list[int]) -> Path:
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

    def ask(self, request: dict[str, Any], file: Path) -> dict[str, Any]:
        """Raises `InputError` for a fault that every other request would meet too."""
        fields, started = dict(request), time.perf_counter()
        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=fields.pop("model"), messages=fields.pop("messages"), extra_body=fields
            )
        except self._openai.APIStatusError as error:
            status, said = error.status_code, self._scrub(error.response.text)[:400]
            if (status >= 500 or status in _WORTH_RETRYING) and not _out_of_quota(error.response):
                raise TransportError(f"HTTP {status}: {said}") from None
            cause = _CAUSES.get(status, "it refuses the request")
            if "max_completion_tokens" in said:
                cause += " (set solver.token_field to the name that it takes)"
            raise InputError(f"{self._base_url}: {cause}. HTTP {status}: {said}") from None
        except self._openai.APIError as error:
            cause = self._scrub(f"{error} {error.__cause__ or ''}".strip())
            raise TransportError(cause, type(error.__cause__).__name__ != "ConnectError") from None
        reply = _parse(self._scrub(response.http_response.text))
        saved = {"format": FORMAT, "base_url": self._base_url, "request": request, **reply}
        saved["seconds"] = time.perf_counter() - started
        write_json(file, saved)
        return saved

    def _scrub(self, text: str) -> str:
        # A stand-in such as "x" is no secret, and replacing it would garble replies.
        return text.replace(self._key, "[key]") if self._key and len(self._key) >= 8 else text


def _parse(body: str) -> dict[str, Any]:
    try:
        completion = json.loads(body)
        choice = completion["choices"][0]
        message, usage = choice["message"], completion.get("usage")
        content = message.get("content") or ""
        if not isinstance(content, str):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        if choice.get("finish_reason") in ("error", "abort", "insufficient_system_resource"):
            raise TransportError(f"the server broke off: {choice['finish_reason']}")
        return {
            "content": content,
            "reasoning": message.get("reasoning_content") or message.get("reasoning"),
            "refusal": message.get("refusal"),
            "finish_reason": choice.get("finish_reason"),
            "usage": usage if isinstance(usage, dict) else None,
        }
    except (AttributeError, LookupError, TypeError, ValueError):
        raise TransportError(f"the response is not a chat completion: {body[:200]}") from None


def _out_of_quota(response: Any) -> bool:
    return bool(response.status_code == 429 and b"insufficient_quota" in response.read())


def _no_retry_on_quota(response: Any) -> None:
    """The client retries every 429 unless this header says not to, and this one never clears."""
    if _out_of_quota(response):
        response.headers["x-should-retry"] = "false"
