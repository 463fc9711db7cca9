"""The variable TOKEN_FRAMEWORK_REGISTRY: tokenizers split text, and matchers score tokens."""

import difflib
import functools
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

T = TypeVar("T")
Tokenizer = Callable[..., Iterable[str]]
Matcher = Callable[..., tuple[str, float]]  # the token cleaned, and its score from 0 to 1


def ngrams(text: str, n: int = 1, separator: str | None = None) -> list[str]:
    words = [word for each in text.split(separator) if (word := each.strip())]
    return [" ".join(words[start : start + n]) for start in range(len(words) - n + 1)]


def only_digits(token: str) -> tuple[str, float]:
    digits = re.sub(r"\D", "", token)
    return digits, len(digits) / max(1, len(token))


def dataset(token: str, values: Iterable[str]) -> tuple[str, float]:
    scored = (
        (value, difflib.SequenceMatcher(None, token.casefold(), value.casefold()).ratio())
        for value in values
    )
    return max(scored, key=lambda pair: pair[1], default=(token, 0.0))


class TokenFrameworkRegistry:
    """Each processor has its own. A `config` becomes the function's keyword arguments."""

    def __init__(self) -> None:
        self._tokenizers: dict[str, Tokenizer] = {"whitespace": ngrams}
        self._matchers: dict[str, Matcher] = {"only-digits": only_digits, "dataset": dataset}

    def register_tokenizer(self, name: str, tokenizer: Tokenizer) -> None:
        self._tokenizers[name] = tokenizer

    def register_matcher(self, name: str, matcher: Matcher) -> None:
        self._matchers[name] = matcher

    def get_tokenizer(self, name: str = "whitespace", **config: Any) -> Tokenizer:
        return functools.partial(_named("tokenizer", self._tokenizers, name), **config)

    def get_matcher(self, name: str, **config: Any) -> Matcher:
        return functools.partial(_named("matcher", self._matchers, name), **config)

    def find_all(
        self, text: str, matcher: Matcher, tokenizer: Tokenizer = ngrams, above: float = 0.8
    ) -> list[str]:
        """The cleaned tokens that score above the bound, in the text's order."""
        return [cleaned for cleaned, score in map(matcher, tokenizer(text)) if score > above]


def _named(kind: str, offered: Mapping[str, T], name: str) -> T:
    if name not in offered:
        raise LookupError(f"There is no {kind} {name!r}; there are {', '.join(offered)}")
    return offered[name]
