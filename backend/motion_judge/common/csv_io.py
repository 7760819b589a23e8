"""CSV input and output that is compatible with spreadsheet applications."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from motion_judge.common.atomic_write import STDOUT, write_atomically
from motion_judge.common.errors import JudgeError

# Matches where a spreadsheet would start a formula, also if it splits cells at semicolons or tabs.
_FORMULA_START = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write `header` and `rows` to `path` atomically.

    Text that a spreadsheet would evaluate as a formula is prefixed with an apostrophe. Except on stdout, the output
    starts with a byte order mark, which Excel needs to detect UTF-8.
    """
    encoding = "utf-8" if path == STDOUT else "utf-8-sig"
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding=encoding, errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(
            [_FORMULA_START.sub("'", cell) if isinstance(cell, str) else cell for cell in row] for row in rows
        )


def read_csv(path: Path) -> list[tuple[int, list[str]]]:
    """Return the line number and the stripped cells of each non-empty row of `path`, without empty columns.

    The encoding (UTF-8, UTF-16 or UTF-32) and the delimiter (tab, semicolon or comma) are detected.
    """
    try:
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))
        lines = io.StringIO(text, newline=None).readlines()
        first_line = re.sub(r'"[^"]*"', "", next((line for line in lines if line.strip()), ""))
        delimiter = next((character for character in "\t;" if character in first_line), ",")
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except OSError as error:
        raise JudgeError(f"{path}: {error.strerror or error}.") from error
    except (UnicodeError, csv.Error) as error:
        raise JudgeError(f"{path}: the file is not CSV in UTF-8 or UTF-16. Save it as UTF-8 CSV.") from error
    rows = [(line, cells) for line, cells in rows if any(cells) and not cells[0].startswith("sep=")]
    used_columns = {column for _, cells in rows for column, cell in enumerate(cells) if cell}
    return [(line, [cell for column, cell in enumerate(cells) if column in used_columns]) for line, cells in rows]
