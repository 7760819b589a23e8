"""Pairs sources with targets, by name or by the rows of a pairs file."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from motion_judge.common.csv_io import read_csv
from motion_judge.common.errors import JudgeError

PairRow = tuple[str, str]  # a source and its target, each a file, an action or "file > action"
IndexPair = tuple[int, int]  # the indices of a source and a target
NO_TARGET = "-"

# Words that exporters and retargeting tools add to a name.
_EXPORTER_TOKENS = re.compile(
    r"\b(re ?target(ed|ted)?|remap(ped)?|baked?|armature|action|animation|mixamo com|take 0*1|base ?layer|layer ?0)\b"
)


def read_pairs(path: Path) -> list[PairRow]:
    """Return the distinct (source, target) rows of the CSV file `path`. A header row may select the columns."""
    rows = read_csv(path)
    columns = 0, 1
    if rows and {"source", "target"} <= set(header := [cell.casefold() for cell in rows[0][1]]):
        columns, rows = (header.index("source"), header.index("target")), rows[1:]
    for line, cells in rows:
        if len(cells) <= max(columns) or not all(cells[column] for column in columns):
            raise JudgeError(f"{path}: line {line} needs a source and a target, or {NO_TARGET} to skip the source.")
    return list(dict.fromkeys((cells[columns[0]], cells[columns[1]]) for _, cells in rows))


def normalize_name(name: str) -> str:
    """Normalise the case, Unicode form, path separators and spacing around ">" of `name`."""
    name = unicodedata.normalize("NFC", name).casefold().replace("\\", "/").removeprefix("./")
    return re.sub(r"\s*>\s*", ">", name).replace("\N{NO-BREAK SPACE}", " ")


def get_file_aliases(name: str) -> set[str]:
    """Return every trailing subpath of the normalised `name`, with and without its suffix."""
    path = PurePosixPath(normalize_name(name))
    subpaths = [PurePosixPath(*path.parts[start:]) for start in range(len(path.parts))]
    return {str(subpath).removesuffix(suffix) for subpath in subpaths for suffix in ("", path.suffix)}


def build_alias_index(aliases: Iterable[Iterable[Hashable]]) -> dict[Hashable, list[int]]:
    """Map each alias to the indices of the items that have it. `aliases` has one collection per item."""
    indices_by_alias: dict[Hashable, list[int]] = defaultdict(list)
    for index, names in enumerate(aliases):
        for name in names:
            indices_by_alias[name].append(index)
    return dict(indices_by_alias)


def tokenize_name(name: str) -> tuple[str, ...]:
    """Split `name` into lower-case words without exporter tokens: 'Armature|WalkFast_baked' gives 'walk', 'fast'."""
    separated = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFC", name))
    return tuple(_EXPORTER_TOKENS.sub(" ", re.sub(r"[\W_]+", " ", separated).casefold()).split())


def pair_by_name(sources: dict[int, Sequence[str]], targets: dict[int, Sequence[str]]) -> list[IndexPair]:
    """Return sorted (source, target) index pairs. A source may be paired with several targets.

    `sources` and `targets` map an index to its names, in order of priority. All items have the same number of names.
    """
    sources, targets, pairs = dict(sources), dict(targets), []

    def accept_pairs(matches: Iterable[IndexPair]) -> None:
        for source, target in (new_pairs := list(matches)):
            sources.pop(source, None)
            targets.pop(target, None)
        pairs.extend(new_pairs)

    levels = range(len(next(iter(sources.values()), ())))
    normalizers: tuple[Callable[[str], str], ...] = (str, normalize_name, _join_tokens)
    for normalize in normalizers:
        for level in levels:
            accept_pairs(
                _match_equal_names(
                    *({i: normalize(names[level]) for i, names in side.items()} for side in (sources, targets))
                )
            )
    for level in reversed(levels):
        accept_pairs(
            _match_affixed_names(
                *({i: tokenize_name(names[level]) for i, names in side.items()} for side in (sources, targets))
            )
        )
        reversed_pairs = _match_affixed_names(
            *({i: tokenize_name(names[level]) for i, names in side.items()} for side in (targets, sources))
        )
        accept_pairs((source, target) for target, source in reversed_pairs)
    return sorted(pairs)


def _join_tokens(name: str) -> str:
    """Join the tokens of `name`, with a separator only between digits, so that '1_11' differs from '11_1'."""
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(tokenize_name(name)))


def _index_unique_names(names: dict[int, Hashable]) -> dict[Hashable, int]:
    counts = Counter(names.values())
    return {name: index for index, name in names.items() if name and counts[name] == 1}


def _match_equal_names(sources: dict[int, str], targets: dict[int, str]) -> Iterator[IndexPair]:
    index_by_name = _index_unique_names(dict(sources))
    return ((index_by_name[name], target) for target, name in targets.items() if name in index_by_name)


def _match_affixed_names(
    short_names: dict[int, tuple[str, ...]], long_names: dict[int, tuple[str, ...]]
) -> list[IndexPair]:
    """Return (short, long) index pairs whose tokens differ by an affix, as in 'walk' and 'hero_walk'.

    An affix is accepted only if it produces at least two pairs.
    """
    index_by_name = _index_unique_names(dict(short_names))
    by_affix: dict[Hashable, list[IndexPair]] = defaultdict(list)
    for index, name in long_names.items():
        for start, end in ((a, b) for a in range(len(name)) for b in range(a + 1, len(name) + 1)):
            if name[start:end] in index_by_name:
                by_affix[name[:start], name[end:]].append((index_by_name[name[start:end]], index))
    pairs: dict[int, int] = {}
    for group in sorted(by_affix.values(), key=len, reverse=True):
        if (
            len(new_pairs := {long_index: short_index for short_index, long_index in group if long_index not in pairs})
            > 1
        ):
            pairs |= new_pairs
    return [(short_index, long_index) for long_index, short_index in pairs.items()]
