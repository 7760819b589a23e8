"""Infers the intended use of a clip from keywords in its action name."""

import re

_LOOP_PATTERN = re.compile(r"loop(s|ed|ing)?|cycle[sd]?|cyclic")
_AIRBORNE_PATTERN = re.compile(
    r"swim\w*|dive|diving|tread|fly(ing)?|flight|hover(ing)?|levitat\w+|float(ing)?|glide|gliding|air|airborne|"
    r"(free)?fall(ing)?|hang(ing)?|ladder|climb(ing)?|driving|riding|sit(ting)?|seated"
)
_JUMP_PATTERN = re.compile(r"jump(ing)?|drop|leap")


def _split_words(name: str) -> list[str]:
    return [word.casefold() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def has_loop_keyword(name: str) -> bool:
    words = _split_words(name)
    return any(
        _LOOP_PATTERN.fullmatch(word) and previous_word not in ("no", "non")
        for previous_word, word in zip(["", *words], words, strict=False)
    )


def has_airborne_keyword(name: str) -> bool:
    """Return whether `name` implies support by water, air, a ladder, a seat or a vehicle instead of the floor."""
    return any(_AIRBORNE_PATTERN.fullmatch(word) for word in _split_words(name))


def has_jump_keyword(name: str) -> bool:
    return any(_JUMP_PATTERN.fullmatch(word) for word in _split_words(name))
