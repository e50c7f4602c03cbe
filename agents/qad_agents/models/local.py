"""A model in this process, through transformers. llguidance holds its tokens to the schema."""

import os
from functools import cached_property
from typing import Any

from qad_agents.models import Messages, Reply
from qad_core.base.errors import QadError, require


def _import(module: str) -> Any:
    return require(module, extra="transformers", purpose="--in-process")


class LocalModel:
    def __init__(self, name: str) -> None:
        self._name = name

    def check(self) -> str:
        self._parts  # noqa: B018
        return self._name

    def complete(
        self, messages: Messages, schema: dict[str, Any], max_tokens: int, seconds: float
    ) -> Reply:
        model, tokenizer, vocabulary = self._parts
        torch, matching = _import("torch"), _import("llguidance").LLMatcher
        prompt = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, enable_thinking=False, return_tensors="pt"
        ).to(model.device)
        start = prompt["input_ids"].shape[1]
        # With free whitespace, a small model can pad its reply until the tokens run out.
        spacing = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
        matcher = matching(vocabulary, matching.grammar_from_json_schema(schema, spacing))

        def hold_to_schema(tokens: Any, scores: Any) -> Any:
            if tokens.shape[1] > start:
                matcher.consume_token(int(tokens[0, -1]))
            allowed = torch.frombuffer(bytearray(matcher.compute_logit_bias()), dtype=torch.uint8)
            return scores.masked_fill(allowed.to(scores.device) == 0, -torch.inf)

        [tokens] = model.generate(
            **prompt,
            do_sample=False,
            max_new_tokens=max_tokens,
            max_time=seconds,
            logits_processor=[hold_to_schema],
        )
        return Reply(tokenizer.decode(tokens[start:], skip_special_tokens=True), len(tokens))

    @cached_property
    def _parts(self) -> tuple[Any, Any, Any]:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        transformers, guidance = _import("transformers"), _import("llguidance.hf")
        on_cpu = _import("torch").accelerator.current_accelerator(check_available=True) is None
        # Most processors are slow at the 16-bit types that weights are stored in.
        where = {"dtype": "float32"} if on_cpu else {"dtype": "auto", "device_map": "auto"}
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(self._name)
            if not tokenizer.chat_template:
                raise ValueError("It is no chat model.")
            model = transformers.AutoModelForCausalLM.from_pretrained(self._name, **where)
        except (OSError, ValueError) as error:
            raise QadError(f"Cannot load the model {self._name}. {error}") from error
        return model, tokenizer, guidance.from_tokenizer(tokenizer, model.config.vocab_size)
