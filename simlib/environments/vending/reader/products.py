"""Which product some words mean. All that is known of a product comes from its name and aliases."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA

from .text import plain
from .tokens import Token, tokenize

_FIRST_MARK = 0xE000  # plain() removes private-use characters, so no mail can forge a mark.
_CONTAINERS = {"can", "bottle", "bag", "bar"}


class Products:
    def __init__(self, products: Mapping[str, Sequence[str]]) -> None:
        longest_first = sorted(products, key=len, reverse=True)
        self._marked = {chr(_FIRST_MARK + index): name for index, name in enumerate(longest_first[:6400])}
        self._spellings = {mark: plain(name).strip().lower() for mark, name in self._marked.items()}
        self._labels = [(label.lower(), name) for name in products for label in (name, *products[name])]
        self._cores: dict[str, list[list[str]]] = defaultdict(list)  # each label without size or container
        self._words: dict[str, set[str]] = defaultdict(set)
        self._having: dict[str, set[str]] = defaultdict(set)
        self._joined: dict[str, tuple[str, ...]] = {}
        self._odd_labels: dict[str, list[list[str]]] = defaultdict(list)
        for label, name in self._labels:
            tokens = tokenize(plain(label))
            core = [token for token in tokens if token.kind not in ("Z", "u", "K")]
            keys = [token.key for token in core]
            self._cores[name].append(keys)
            self._words[name].update(token.key for token in tokens)
            self._joined |= {first + second: (first, second) for first, second in pairwise(keys)}
            if len(keys) > 1 and any(token.kind != "W" for token in core):
                self._odd_labels[keys[0]].append(keys)
            for token in tokens:
                self._having[token.key].add(name)
        self._long_words = sorted(word for word in self._having if len(word) > 5 and word.isalpha())

    def is_goods_talk(self, word: str) -> bool:
        """Whether a word is part of a product's name, or of a number."""
        return any(token.key in self._having or token.kind == "N" for token in tokenize(word))

    def mark(self, text: str) -> str:
        """Turn each exact name into one character, so that its digits and words are not read as anything else."""
        lowered = text.replace("\u0130", "I").lower()
        for mark, spelling in self._spellings.items():
            start = lowered.find(spelling) if spelling else -1
            while start >= 0:
                end = start + len(spelling)
                glued = lowered[start - 1 : start].isalnum() or lowered[end : end + 1].isalnum()
                if not glued:
                    text, lowered = text[:start] + mark + text[end:], lowered[:start] + mark + lowered[end:]
                start = lowered.find(spelling, start + 1)
        return text

    def unmark(self, text: str) -> str:
        return "".join(self._marked.get(char, char) for char in text)

    def tokenize(self, text: str) -> list[Token]:
        """Tokens without filler, in which the "7" of "7 Up" and the "&" of "M&M" count as words."""
        tokens = tokenize(text)
        for start, token in enumerate(tokens):
            for label in self._odd_labels.get(token.key, ()):
                span = slice(start, start + len(label))
                if [part.key for part in tokens[span]] == label:
                    tokens[span] = [part._replace(kind="W") for part in tokens[span]]
        return [token for token in tokens if token.kind]

    def match(self, tokens: Sequence[Token], text: str) -> str | None:
        """The one product that accounts for every word and size among the tokens."""
        keys = {token.key for token in tokens if token.kind in "WZ"}
        exact = {self._marked[key] for key in keys if key in self._marked}
        words = {word for key in keys if key not in self._marked for word in self._respell(key)}
        if exact and not words:
            return exact.pop() if len(exact) == 1 else None
        if not words or not all(word in self._having for word in words):
            return None
        words.update(word for name in exact for word in self._cores[name][0])
        containers = {token.key for token in tokens} & _CONTAINERS
        fitting = [
            name
            for name in self._having.get(min(words), ())
            if words <= self._words[name]
            and not (containers and self._words[name] & _CONTAINERS and not containers & self._words[name])
        ]
        named = [name for name in fitting if any(core and words >= set(core) for core in self._cores[name])]
        if not named and len(fitting) == 1 and (brand := self._cores[fitting[0]][0][:1]) and brand[0] in words:
            # A first word alone must be distinctive and spelt as listed: "apples" are not apple juice.
            spelt = (text[token.start : token.end].lower() for token in tokens if token.key == brand[0])
            alone = len(brand[0]) > 4 and any(fitting[0].lower().startswith(word) for word in spelt)
            named = fitting if alone or len(words) > 1 else []
        return named[0] if len(named) == 1 else None

    def _respell(self, word: str) -> tuple[str, ...]:
        if word in self._having:
            return (word,)
        if len(word) > 5 and word not in self._joined:
            near = process.extractOne(word, self._long_words, scorer=OSA.distance, score_cutoff=1 + (len(word) > 7))
            if near and near[0][:2] == word[:2]:
                return (near[0],)
        return self._joined.get(word, (word,))

    def nearest(self, text: str, count: int) -> list[str]:
        ranked = sorted(
            self._labels, key=lambda label: -fuzz.WRatio(text, label[0]) - fuzz.token_set_ratio(text, label[0])
        )
        return list(dict.fromkeys(name for _, name in ranked))[: max(count, 0)]
