"""Finding the table in a text file: its separator, its header and its rows."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from os import PathLike
from pathlib import Path

import fsspec
import pandas as pd

_SEPARATORS = ("\t", ";", ",", "|", " ")
_LINES_TO_INSPECT = 100


@dataclass
class Table:
    cells: pd.DataFrame  # text, with the line numbers as its index
    header: list[str] | None
    separator: str

    @property
    def width(self) -> int:
        return self.cells.shape[1]

    def column(self, position: int) -> pd.Series:
        """A column without gaps, named as an error message should call it."""
        name = repr(self.header[position]) if self.header else str(position)
        column = self.cells[position].rename(name)
        if (column == "").any():
            raise ValueError(
                f"line {(column == '').idxmax()} has no value in column {name}. "
                "Fill it in or delete the line."
            )
        return column


def read_table(path: str | PathLike[str], encoding: str, is_known: Callable[[str], bool]) -> Table:
    """Skip titles, comments and empty rows. `is_known` tells a column's name from data."""
    location = str(Path(path).expanduser())
    try:
        with fsspec.filesystem("file").open(
            location, "rt", compression="infer", encoding=encoding
        ) as stream:
            lines = stream.readlines()
        separator = max(_SEPARATORS, key=lambda s: _usual_shape(lines, s)[0])
        rows = dict(_rows(lines, separator))
    except (UnicodeError, csv.Error) as error:
        raise ValueError(
            f"This is not a table of {encoding} text ({error}). Save it as CSV in UTF-8, or "
            "pass its encoding, such as encoding='cp1252' or 'utf-16'."
        ) from None
    width = _usual_shape(lines, separator)[1]
    header, header_line = None, 0
    for line, row in islice(rows.items(), _LINES_TO_INSPECT):
        row = [row[0].lstrip("#% "), *row[1:]] if _is_comment(row) else row
        row = row[1:] if separator == " " and not row[0] else row
        if sum(map(bool, row)) < 3:
            continue
        has_digits = any(
            re.search(r"\d", cell) and not re.search(r"[^\W\dTZe]", cell) for cell in row
        )
        if not has_digits and (sum(map(is_known, row)) >= 2 or not _is_comment(rows[line])):
            if len(row) >= width:
                header, header_line = row, line
        elif has_digits and not _is_comment(rows[line]) and (header or len(row) == width):
            break
    else:
        raise ValueError(
            "No rows with a source, a target and a time were found. Each event needs a line "
            "with these three, separated by commas, semicolons, tabs or spaces."
        )
    width = len(header) if header else width
    data = {}
    for number, row in rows.items():
        # Under a header, a short line is a faulty event; above the first event it is a title.
        if number <= header_line or (not header and number < line) or row == header:
            continue
        if _is_comment(row) and (len(row) != width or row[0][1:2] in ("", " ") or not header):
            continue
        if len(row) > width:
            raise ValueError(
                f"line {number} has {len(row)} values where {width} are expected. "
                f"Put quotes around a value that contains {separator!r}."
            )
        data[number] = row + [""] * (width - len(row))
    return Table(pd.DataFrame(list(data.values()), list(data), dtype=object), header, separator)


def _is_comment(row: list[str]) -> bool:
    return row[0][:1] in ("#", "%")


def _rows(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for raw in reader:
        row = [cell.strip() for cell in raw]
        while row and not row[-1]:
            row.pop()
        if row:
            yield reader.line_num, row


def _usual_shape(lines: list[str], separator: str) -> tuple[int, int]:
    """How many of the first lines share the commonest width of 3 or more, and that width."""
    rows = _rows(lines[:_LINES_TO_INSPECT], separator)
    # Spaces also split titles and dates, so they count only in lines with no other separator.
    widths = Counter(
        len(row)
        for _, row in rows
        if len(row) >= 3
        and not _is_comment(row)
        and (separator != " " or "".join(row).count(",") + "".join(row).count(";") < 2)
    )
    return max(((count, width) for width, count in widths.items()), default=(0, 0))
