"""Which keywords an agent used in its own prose, as words or inflections of them."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

_BREAK = " ; "
_UNSPACED_SCRIPT = "\u3040-\u30ff\u4e00-\u9fff"
_TOKEN = re.compile(rf"[^\W\d_{_UNSPACED_SCRIPT}]+|\d+(?:\.\d+)?|[^\s*_`]")
_HYPHEN = re.compile("[\u2010\u2011\u2013\u2212]")

# Names from code: LoadShed, with its arguments if it is written as a call, and load_shed.
_IDENTIFIER = re.compile(r"\b[A-Z]?[a-z]+(?:[A-Z][a-z]+)+\b(?:\([^()]*\))?|(?<![^\W_])[^\W_]+(?:_[^\W_]+)+")
_QUOTED_KEY = re.compile(r"""\\?["'`]topic\\?["'`]\s*:\s*\\?["']\w*\\?["']|(["'`])\w+\\?\1\s*:""")
_OBJECT = re.compile(r"\{[^{}]*\}")
_BARE_KEY = re.compile(r"(?<=[{,])\s*\w+\s*[:=]")

# An ending, and what may stand in its place in the word that it was made from.
_ENDINGS = [
    (re.compile(ending), replacements)
    for ending, replacements in [
        (r"(?<![su])s$", [""]),
        (r"(?<=[sxzh])es$", [""]),
        (r"(?<=s)ses$", [""]),
        (r"ie[sd]$", ["y"]),
        (r"(?<!e)ed$|ing$", ["", "e"]),
        (r"(?<=([bdglmnprt]))\1(?:ed|ing)$", [""]),
        (r"(?<=t)ion$", ["", "e"]),
        (r"ation$", ["", "e"]),
        (r"(?<=duc)tion$", ["e"]),
    ]
]
_SHORTEST_ROOT = 3
_ONLY_LOOK_INFLECTED = {"evening", "lining", "news", "ration", "shed", "station", "winding"}
# Comparatives are listed, since by rule a breaker would be a break, and a liner a line.
_IRREGULAR = {
    form: root
    for root, forms in {
        "big": "bigger biggest",
        "break": "broke broken",
        "bring": "brought",
        "fall": "fell fallen",
        "fast": "faster fastest",
        "fault": "faulty",
        "feed": "fed",
        "high": "higher highest",
        "hold": "held",
        "keep": "kept",
        "large": "larger largest",
        "lose": "lost",
        "low": "lower lowest",
        "rise": "rose risen",
        "run": "ran",
        "slow": "slower slowest",
        "small": "smaller smallest",
        "strong": "stronger strongest",
        "take": "took taken",
        "weak": "weaker weakest",
    }.items()
    for form in forms.split()
}


def matched_keywords(prose: str, keywords: Iterable[str]) -> list[str]:
    """The keywords and phrases that the prose uses, in the order given. Case and hyphens do not matter."""
    tokens = _tokens(_own_words(prose))
    words = [_roots(token) for token in tokens if token != "-"]
    hyphenated = [
        _roots(left + right)
        for left, middle, right in zip(tokens, tokens[1:], tokens[2:], strict=False)
        if middle == "-" and left.isalpha() and right.isalpha()
    ]
    vocabulary = frozenset().union(*words, *hyphenated)
    return [keyword for keyword in dict.fromkeys(keywords) if _used(keyword, words, vocabulary)]


def _used(keyword: str, words: list[frozenset[str]], vocabulary: frozenset[str]) -> bool:
    parts = [token for token in _tokens(keyword) if token != "-"]
    if _roots("".join(parts)) & vocabulary:
        return True
    phrase = [_roots(part) for part in parts]
    return len(phrase) > 1 and any(
        all(part & words[start + offset] for offset, part in enumerate(phrase))
        for start in range(len(words) - len(phrase) + 1)
    )


def _own_words(prose: str) -> str:
    """The prose without the names and keys that any well-formed reply holds."""
    prose = _QUOTED_KEY.sub(_BREAK, prose)
    prose = _OBJECT.sub(lambda found: _BARE_KEY.sub(_BREAK, found[0]), prose)
    return _IDENTIFIER.sub(_BREAK, prose)


def _tokens(text: str) -> list[str]:
    """Words, numbers and punctuation. Markdown's emphasis marks are dropped."""
    return _TOKEN.findall(_HYPHEN.sub("-", unicodedata.normalize("NFKC", text).casefold()))


@lru_cache(maxsize=4096)
def _roots(word: str, depth: int = 2) -> frozenset[str]:
    """The word, and all that it may be a form of. Two endings can stack, as in predict-ion-s and low-er-ed."""
    if depth == 0 or word in _ONLY_LOOK_INFLECTED:
        return frozenset([word])
    if word in _IRREGULAR:
        return frozenset([word, _IRREGULAR[word]])
    shorter = [
        word[: found.start()] + replacement
        for ending, replacements in _ENDINGS
        if (found := ending.search(word))
        for replacement in replacements
    ]
    return frozenset([word]).union(*(_roots(root, depth - 1) for root in shorter if len(root) >= _SHORTEST_ROOT))
