"""Lets a language model reword an explanation. Nothing is sent unless an endpoint is configured."""

import json
import os
import re
from dataclasses import dataclass

import httpx

from .results import Explanation

INSTRUCTION = (
    "Write one short paragraph for a chemist that explains the prediction by its counterfactuals. "
    "Use only the facts in the JSON. Add no number, material or mechanism of your own, and keep "
    "the word 'predicted' for predicted values."
)
TIMEOUT, LONGEST_REPLY = 30.0, 4000


@dataclass(frozen=True)
class Narrator:
    """An OpenAI-compatible endpoint. `url` is its base, as in http://localhost:11434/v1."""

    url: str
    model: str
    key: str | None = None

    @classmethod
    def from_environment(cls) -> "Narrator | None":
        url, model, key = (
            os.environ.get(f"MATCLIP_LLM_{name}") for name in ("URL", "MODEL", "KEY")
        )
        return cls(url, model or "default", key) if url else None

    def retell(self, explanation: Explanation) -> Explanation:
        """The computed summary stays if the endpoint fails, or states a number of its own."""
        materials = [
            {"formula": match.formula, "id": match.id, "differences": match.differences}
            for match in explanation.counterfactuals[:5]
        ]
        facts = json.dumps({"summary": explanation.summary, "counterfactuals": materials})
        try:
            prose = self._ask(facts)
        except (
            httpx.HTTPError,
            httpx.InvalidURL,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
        ) as error:
            fault = (
                f"it failed ({type(error).__name__})"  # the message could hold the address or key
            )
        else:
            if 0 < len(prose) <= LONGEST_REPLY and _numbers(prose) <= _numbers(facts):
                return explanation.model_copy(
                    update={"summary": prose, "summary_origin": "language model"}
                )
            fault = "its text did not keep to the facts"
        warnings = [*explanation.warnings, f"The language model was not used, since {fault}."]
        return explanation.model_copy(update={"warnings": warnings})

    def _ask(self, facts: str) -> str:
        messages = [{"role": "system", "content": INSTRUCTION}, {"role": "user", "content": facts}]
        reply = httpx.post(
            f"{self.url.rstrip('/')}/chat/completions",
            json={"model": self.model, "messages": messages},
            headers={"Authorization": f"Bearer {self.key}"} if self.key else {},
            timeout=TIMEOUT,
        )
        return reply.raise_for_status().json()["choices"][0]["message"]["content"].strip()


def _numbers(text: str) -> set[float]:
    return {float(number) for number in re.findall(r"\d+(?:\.\d+)?", text)}
