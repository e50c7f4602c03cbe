"""A model behind an OpenAI-compatible API."""

import shlex
from importlib.resources import files
from typing import Any
from urllib.parse import urlsplit

import requests
from pydantic import BaseModel, Field, SecretStr, ValidationError

from qad_agents import defaults
from qad_agents.models import Messages, Reply
from qad_core.base.errors import QadError
from qad_core.base.settings import Settings
from qad_core.base.web import is_local

_CONNECT_SECONDS = 10


class ModelSettings(Settings):
    llm_api_key: SecretStr | None = None


class _Message(BaseModel):
    content: str | None = None  # Thinking text and tool calls come in other fields.


class _Choice(BaseModel):
    message: _Message


class _Usage(BaseModel):
    total_tokens: int | None = Field(default=None, ge=0)


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class ServedModel:
    def __init__(self, url: str, name: str | None) -> None:
        self._url, self._name = url, name

    def check(self) -> str:
        """With no name given, take the default model, or else the only one that is served."""
        listing = self._send("GET", "models", None, _CONNECT_SECONDS)
        if self._name is None:
            try:
                served = [str(model["id"]) for model in listing.json()["data"]]
            except (ValueError, KeyError, TypeError):  # Not every server lists its models.
                served = []
            if len(served) > 1 and defaults.MODEL not in served:
                raise QadError(f"{self._url} has several models. Pick one with --model: {served}.")
            self._name = served[0] if len(served) == 1 else defaults.MODEL
        return self._name

    def complete(
        self, messages: Messages, schema: dict[str, Any], max_tokens: int, seconds: float
    ) -> Reply:
        body: dict[str, Any] = {
            "model": self._name,
            "messages": messages,
            "temperature": 0,
            "max_tokens": max_tokens,
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": schema["title"], "schema": schema},
            },
        }
        if "qwen" in str(self._name).lower():  # Its thinking tends to loop at temperature 0.
            body["chat_template_kwargs"] = {"enable_thinking": False}
        reply = self._send("POST", "chat/completions", body, seconds)
        try:
            found = _Completion.model_validate_json(reply.content)
        except ValidationError:
            raise QadError(
                f"{self._url} gave no chat completion, but {reply.status_code}: "
                f"{_cause(reply)!r}. Check --llm-url and --model."
            ) from None
        tokens = found.usage.total_tokens if found.usage else None
        return Reply(found.choices[0].message.content or "", tokens)

    def _send(self, method: str, path: str, body: Any, seconds: float) -> requests.Response:
        key = ModelSettings().llm_api_key
        with requests.Session() as session:
            session.trust_env = not is_local(self._url)
            try:
                reply = session.request(
                    method,
                    f"{self._url}/{path}",
                    json=body,
                    headers={"Authorization": f"Bearer {key.get_secret_value()}"} if key else {},
                    timeout=(min(seconds, _CONNECT_SECONDS), seconds),
                    allow_redirects=False,
                )
            except requests.ReadTimeout as error:
                raise QadError(f"{self._url} gave no reply in {seconds:.0f} s.") from error
            except requests.RequestException as error:
                raise QadError(self._how_to_start()) from error
        if reply.status_code in (401, 403):
            raise QadError(
                f"{self._url} refuses the login. Set QAD_LLM_API_KEY, for `qad up` if that runs."
            )
        return reply

    def _how_to_start(self) -> str:
        launcher = str(files("qad_app") / "serve_vllm.sh")
        port = urlsplit(self._url).port or urlsplit(defaults.LLM_URL).port
        command = shlex.join(["sh", launcher, self._name or defaults.MODEL, str(port)])
        return (
            f"No model server answers at {self._url}. On a GPU, start one with `{command}`. "
            "--llm-url names another server, and --policy rules needs no model."
        )


def _cause(reply: requests.Response) -> str:
    """Quote an error, but not a malformed success, which may hold the model's own words."""
    return "an unknown format" if reply.ok else reply.text[:300]
