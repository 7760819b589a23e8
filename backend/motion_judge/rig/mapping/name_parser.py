"""Parses a bone name into a side and a score for each body part that it may denote."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

EXACT_MATCH_SCORE = 3.0  # score of a word that denotes exactly one part
MISMATCH_SCORE = -2.5  # score of a name that denotes a different part

# Part -> score -> words. The meaning of "shoulder", "arm", "hip", "leg" and "foot" varies between studios.
_WORDS_BY_PART: dict[str, dict[float, str]] = {
    "hips": {
        3: "hips pelvis 下半身 lowerbody spinebase hipcenter",
        2: "hip 腰",
        1: "waist root master cog center センター",
    },
    "spine": {
        3: "spine chest torso abdomen ab belly stomach tummy thorax ribcage upperbody lowerback upperback 上半身",
        2.5: "spineshoulder shouldercenter",
        2: "waist",
    },
    "neck": {3: "neck lowerneck upperneck headneck 首"},
    "head": {3: "head headneck 頭", 2: "skull"},
    "shoulder": {3: "clavicle clav collar collarbone 肩", 2.5: "shoulder", 2: "scapula"},
    "upper_arm": {3: "upperarm uparm uarm armupper armup humerus 腕 上腕", 2.5: "arm shoulder shldr bicep"},
    "lower_arm": {3: "forearm farm lowerarm lowarm loarm armlower armlow elbow radius ひじ 肘 前腕", 2: "arm"},
    "hand": {3: "hand wrist 手首", 2: "palm 手", 0.5: "arm"},
    "upper_leg": {3: "thigh upperleg upleg legupper legup femur", 2.5: "足", 2: "hip leg"},
    "lower_leg": {3: "shin calf knee lowerleg lowleg loleg leglower leglow tibia ひざ 膝", 2: "leg"},
    "foot": {3: "foot ankle 足首", 2: "heel", 0.5: "leg"},
    "toes": {4: "足先", 3: "toe toes toebase ball forefoot footfront foottip footthumb", 2: "つま先 foot", 0.5: "leg"},
}
_VOCABULARY: dict[str, dict[str, float]] = {}
for _part, _words_by_score in _WORDS_BY_PART.items():
    for _score, _words in _words_by_score.items():
        for _word in _words.split():
            _VOCABULARY.setdefault(_word, {})[_part] = _score

_GENERIC_WORDS = frozenset(["arm", "leg", "root", "center"])  # any specific word overrides these: "leg left knee"
_SIDE_WORDS = {
    **dict.fromkeys(["l", "left", "lf", "lt", "lft", "左"], "left"),
    **dict.fromkeys(["r", "right", "rt", "rgt", "右"], "right"),
}
# Words that mark a control or helper bone attached to a part.
_HELPER_PATTERN = re.compile(
    r"ik|fk|mch|org|ctrl|ctl|con|control|pole|target|tweak|twist|roll|pitch|yaw|share|corr|corrective|helper"
    r"|ref|proxy|pin|vis|part|parent|offset|dummy|shadow|socket|slot|attach|tag|scale|adj|sec|捩|親|キャンセル"
)
_END_MARKER_PATTERN = re.compile(r"end|nub|tip|leaf|site|先")  # the distal end of a part
_AUXILIARY_PATTERN = re.compile(
    r"(finger|thumb|index|pinky|tail|wing|hair|ponytail|skirt|cape|cloak|coat|cloth|sleeve|ribbon|breast|bust|eye|eyeball|ear"
    r"|jaw|tongue|weapon|prop|front|hind|rear|fin|tentacle)s?"
    r"|headtop|hand(mid|middle|ring|little)|.*(指|髪|スカート|袖|羽|翼|尻尾).*"
)
_TOKEN_PATTERN = re.compile(
    r"(?i:left|right)|[A-Z]?[a-z]+?(?=left|right|[^a-z]|$)|[A-Z]+(?![a-z])|[左右]|[^\W\d_a-zA-Z左右]+"
)
_MIN_PREFIX_FRACTION = 0.7  # of all names; a first word this common is a prefix, not a body part
_HELPER_WORD_PENALTY = 1.5  # score; ranks "foot_ik" below a bone that is named only for the part
_EXTRA_WORD_PENALTY = 0.1  # score; breaks ties in favour of the shorter name


@dataclass(frozen=True)
class BoneLabel:
    """The parsed form of one bone name. The default value represents an uninformative name."""

    side: str = ""
    part_scores: dict[str, float] = field(default_factory=dict)  # part -> score
    penalty: float = 0.0  # for additional words in the name
    is_auxiliary: bool = False  # named as a bone without a role, such as a finger, tail or end marker
    is_deform: bool = False  # named as a deforming bone

    def score_part(self, part: str) -> float:
        """Return a score that is positive if the name indicates `part` and negative if it contradicts it."""
        return (
            self.part_scores.get(part, MISMATCH_SCORE if self.part_scores or self.is_auxiliary else 0.0) - self.penalty
        )


@lru_cache(maxsize=32)
def parse_bone_names(names: tuple[str, ...]) -> tuple[BoneLabel, ...]:
    """Return a label for each of `names`, ignoring common prefixes such as the character's name."""
    token_lists = [_tokenize_name(name) for name in names]
    while prefix_counts := Counter(words[0] for words in token_lists if len(words) > 1):
        prefix, count = prefix_counts.most_common(1)[0]
        if count < _MIN_PREFIX_FRACTION * len(names) or prefix == "def":
            break
        token_lists = [words[1:] if words[:1] == [prefix] else words for words in token_lists]
    return tuple(_create_label(words) for words in token_lists)


def _tokenize_name(name: str) -> list[str]:
    """Split `name` into lower-case words without namespace or digits, separating the side in "lfemur" or "thighr"."""
    words = []
    for word in map(str.lower, _TOKEN_PATTERN.findall(re.split(r"[:|]", unicodedata.normalize("NFKC", name))[-1])):
        if word[0] in "lr" and word[1:] in _VOCABULARY:
            words += [word[0], word[1:]]
        elif word[-1] in "lr" and word[:-1] in _VOCABULARY:
            words += [word[-1], word[:-1]]
        else:
            words.append(word)
    return words


def _create_label(words: list[str]) -> BoneLabel:
    side = next((_SIDE_WORDS[word] for word in words if word in _SIDE_WORDS), "")
    merged_words: list[str] = []
    for word in words:
        if merged_words and merged_words[-1] + word in _VOCABULARY:
            merged_words[-1] += word
        elif word not in _SIDE_WORDS:
            merged_words.append(word)
    is_deform = "def" in merged_words
    part_words = [word for word in merged_words if word in _VOCABULARY]
    main_word = ([word for word in part_words if word not in _GENERIC_WORDS] or part_words or [""])[-1]
    # The end of an arm is a hand.
    is_marker = main_word not in _GENERIC_WORDS and any(map(_END_MARKER_PATTERN.fullmatch, merged_words))
    if is_marker or any(map(_AUXILIARY_PATTERN.fullmatch, [*merged_words, *map("".join, pairwise(merged_words))])):
        return BoneLabel(side, is_auxiliary=True, is_deform=is_deform)
    extra_words = [word for word in merged_words if word not in (main_word, "def")]
    penalty = sum(
        _HELPER_WORD_PENALTY if _HELPER_PATTERN.fullmatch(word) else _EXTRA_WORD_PENALTY * bool(main_word)
        for word in extra_words
    )
    return BoneLabel(side, _VOCABULARY.get(main_word, {}), penalty, is_deform=is_deform)
