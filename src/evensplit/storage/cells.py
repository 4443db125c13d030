"""What the text in a column means.

A type is chosen from every cell, never from a sample, and a column of numbers does not turn
into text without a refusal or a warning.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import field
from enum import Enum, auto
from typing import Any, Self

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evensplit.arrays import Ints
from evensplit.encoding.buffers import bytes_of, from_numpy, is_null, to_numpy
from evensplit.encoding.columns import parsed_dates, take_values
from evensplit.errors import InputError
from evensplit.spec.reading import ReadOptions
from evensplit.structs import struct


class Form(Enum):
    """How a cell is written: the first of these patterns that it matches."""

    MISSING = r"|na|n/a|n\.a\.|nan|nat|null|none|nil|<na>|#n/a|\\n|[-–—?.]|--"
    PADDED = r"[-+]?0\d+(\.\d+)?"
    WHOLE = r"[-+]?\d{1,18}"
    LONG = r"[-+]?\d+"
    FRACTION = r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)"
    TRUTH = r"true|false"
    ISO_DATE = r"\d{4}-\d\d-\d\d([t ]\d\d(:\d\d(:\d\d(\.\d+)?)?)?(z|[-+]\d\d(:?\d\d)?)?)?"
    OTHER_DATE = (
        r"(\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?|\d{4}[-/.]\d\d?[-/.]\d\d?"
        r"|\d\d?[- ][a-z]{3,9}[- ]\d\d(\d\d)?|[a-z]{3,9} \d\d?, \d{4})([t ,].*)?"
    )
    DRESSED = (
        r"[-+(]?[$€£¥]?\pZ?-?(\d{1,3}([,.'’\pZ]\d{2,3})*[,.'’\pZ]\d{3}|\d+)([.,]\d+)?"
        r"(e[-+]?\d+)?\pZ?[%$€£¥]?[-)]?"
    )
    WORD = r"(?s).*"
    FORMATTED_DATE = None
    """It matches `date_format`."""


class Reading(Enum):
    """What is made of a column's cells."""

    NOTHING = auto()
    TEXT = auto()
    INTEGER = auto()
    FLOAT = auto()
    BOOLEAN = auto()
    ISO_DATE = auto()
    """Left as text, less the words for a missing value. The engine reads it as dates."""
    FORMATTED_DATE = auto()


TYPES = {
    Reading.NOTHING: pa.null(),
    Reading.TEXT: pa.large_string(),
    Reading.INTEGER: pa.int64(),
    Reading.FLOAT: pa.float64(),
    Reading.BOOLEAN: pa.bool_(),
    Reading.ISO_DATE: pa.large_string(),
    Reading.FORMATTED_DATE: pa.timestamp("us"),
}
NUMBERS = (Form.WHOLE, Form.LONG, Form.FRACTION)
DATES = (Form.ISO_DATE, Form.FORMATTED_DATE)
_CODES = {form: code for code, form in enumerate(Form)}
_EXAMPLES = 12
_HEAD = 64


@struct
class Rules:
    options: ReadOptions
    dates: frozenset[str]
    labels: frozenset[str]


@struct
class Tally:
    counts: Counter[Form] = field(default_factory=Counter)
    examples: dict[Form, dict[str, str]] = field(default_factory=dict)
    """A few distinct cells of each form, with the place where each first stands."""

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        merged = cls()
        for part in parts:
            merged.counts.update(part.counts)
            for form, examples in part.examples.items():
                kept = merged.examples.setdefault(form, {})
                for cell in list(examples)[: _EXAMPLES - len(kept)]:
                    kept.setdefault(cell, examples[cell])
        return merged

    @property
    def reading(self) -> Reading:
        forms = set(self.counts) - {Form.MISSING}
        if not forms:
            return Reading.TEXT if self.counts else Reading.NOTHING  # NA may be Namibia.
        if forms <= set(NUMBERS) and Form.FRACTION in forms:
            return Reading.FLOAT
        alone = {Form.WHOLE: Reading.INTEGER, Form.TRUTH: Reading.BOOLEAN}
        alone |= {form: Reading[form.name] for form in DATES}
        return alone.get(forms.pop(), Reading.TEXT) if len(forms) == 1 else Reading.TEXT

    def cells_of(self, *forms: Form) -> int:
        return sum(self.counts[form] for form in forms)

    def variety(self, *forms: Form) -> int:
        return min(sum(len(self.examples.get(form, ())) for form in forms), _EXAMPLES)


def read_cells(
    name: str, cells: pa.Array, rules: Rules, file: str, above: int, reading: Reading | None
) -> tuple[pa.Array, Tally]:
    """The values, by `reading` or else as these cells suggest. `above` counts earlier rows."""
    if name in (rules.options.text_columns or ()):
        return cells, Tally(Counter({Form.WORD: len(cells)}))
    dated = rules.options.date_format is not None and name in rules.dates
    plain = None if reading or dated or rules.options.decimal else _plain(cells, rules.options)
    if plain is not None:
        values, form = plain
        examples = dict.fromkeys(cells[:_HEAD].drop_null().to_pylist(), file)
        return values, Tally(Counter({form: len(cells) - cells.null_count}), {form: examples})
    coded = cells.dictionary_encode()
    forms, texts = _classify(coded.dictionary, rules.options, dated)
    tally = _tally(coded, forms, file, above)
    reading = reading or tally.reading
    if reading is Reading.NOTHING:
        return pa.nulls(len(cells)), tally
    if reading is Reading.TEXT:
        return cells.cast(TYPES[reading]), tally
    missing = from_numpy(forms == _CODES[Form.MISSING])
    texts = pc.if_else(missing, pa.nulls(len(texts), texts.type), texts)
    if reading is Reading.FORMATTED_DATE:
        texts = _parse_dates(texts, rules.options.date_format)
    elif reading is Reading.INTEGER:
        texts = pc.ascii_ltrim(texts, "+")
    return texts.cast(TYPES[reading]).take(coded.indices), tally


def _matches(cells: pa.Array, pattern: str) -> Any:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$", ignore_case=True)


def _plain(cells: pa.Array, options: ReadOptions) -> tuple[pa.Array, Form] | None:
    """Numbers or dates that Arrow casts, without a pattern match for each cell.

    A cast is slow to fail, so the first cells must look right.
    """
    head = cells[:_HEAD]

    def begins_as(form: Form) -> bool:
        return bool(pc.all(_matches(head, form.value)).as_py())

    if not begins_as(Form.FRACTION):
        dates = not options.date_format and begins_as(Form.ISO_DATE)
        return (cells, Form.ISO_DATE) if dates and parsed_dates(cells) is not None else None
    if _any_padded(cells):
        return None
    with suppress(pa.ArrowInvalid):
        if begins_as(Form.LONG):
            return cells.cast(pa.int64()), Form.WHOLE
        return cells.cast(pa.float64()), Form.FRACTION
    return None


def _any_padded(cells: pa.Array) -> bool:
    """Whether a cell starts like 007, -07 or 0x1F, which a cast would take for plain numbers."""
    bounds, data = bytes_of(cells)
    starts = bounds[:-1]
    first = data.take(starts, mode="clip")
    starts = starts + ((first == ord("-")) | (first == ord("+")))
    zero, second = (data.take(starts + at, mode="clip") for at in (0, 1))
    return bool(((zero == ord("0")) & (second != ord(".")) & (starts + 1 < bounds[1:])).any())


def _classify(cells: pa.Array, options: ReadOptions, dated: bool) -> tuple[Ints, pa.Array]:
    """The code of each cell's form, and its text as a cast takes it."""
    trimmed = pc.replace_substring(pc.utf8_trim_whitespace(cells), "−", "-")
    texts = _undressed(trimmed, options.decimal) if options.decimal else trimmed
    forms = np.full(len(cells), _CODES[Form.WORD])
    formed = "|".join(form.value for form in Form if form.value and form is not Form.WORD)
    left = np.flatnonzero(to_numpy(_matches(texts, formed)))
    for form, code in _CODES.items():
        if form.value and len(left):
            found = to_numpy(_matches(take_values(texts, left), form.value))
            forms[left[found]], left = code, left[~found]
    long = np.flatnonzero(forms == _CODES[Form.LONG])
    digits = take_values(texts, long).to_pylist()
    fits = [len(text) <= 20 and abs(int(text)) < 2**63 for text in digits]
    forms[long[np.array(fits, bool)]] = _CODES[Form.WHOLE]
    if options.decimal == ",":
        pointed = (forms == _CODES[Form.FRACTION]) & to_numpy(_has_point_only(trimmed))
        forms[pointed] = _CODES[Form.DRESSED]
    if options.date_format:
        numbers = np.isin(forms, [_CODES[form] for form in (*NUMBERS, Form.PADDED)])
        parsed = ~is_null(_parse_dates(trimmed, options.date_format)) & (dated | ~numbers)
        forms[parsed] = _CODES[Form.FORMATTED_DATE]
        texts = pc.if_else(from_numpy(parsed), trimmed, texts)
    return forms, texts


def _has_point_only(cells: pa.Array) -> Any:
    return _matches(cells, r"[^,]*\.[^,]*")


def _undressed(cells: pa.Array, decimal: str) -> pa.Array:
    """Numbers without their thousands marks, and with a decimal point."""
    mark = r"[.'’\pZ]" if decimal == "," else r"[,'’\pZ]"
    number = rf"[-+]?([1-9]\d{{0,2}}({mark}\d{{3}})+|\d*)([{decimal}]\d+)?(e[-+]?\d+)?"
    bare = pc.replace_substring(pc.replace_substring_regex(cells, mark, ""), ",", ".")
    return pc.if_else(_matches(cells, number), bare, cells)


def _parse_dates(texts: pa.Array, date_format: str | None) -> pa.Array:
    with connect() as database:
        database.register("cells", pa.table({"cell": texts}))
        try:
            found = database.sql("SELECT try_strptime(cell, ?) FROM cells", params=[date_format])
            dates = found.to_arrow_table().column(0)
        except duckdb.Error as error:
            raise InputError(f"date_format={date_format!r} cannot be used: {error}") from error
    return dates.combine_chunks().cast(pa.timestamp("us"))


def connect() -> duckdb.DuckDBPyConnection:
    """Dask owns the threads, and nothing is downloaded."""
    extensions = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    return duckdb.connect(config={"threads": 1, "arrow_large_buffer_size": True, **extensions})


def _tally(coded: pa.DictionaryArray, forms: Ints, file: str, above: int) -> Tally:
    levels = to_numpy(coded.indices, len(forms))
    counts = np.bincount(levels, minlength=len(forms))
    tally = Tally()
    for form, code in _CODES.items():
        if len(own := np.flatnonzero(forms == code)):
            tally.counts[form] = int(counts[own].sum())
            row = above + int(np.argmax(levels == own[0])) + 1
            cells = take_values(coded.dictionary, own[:_EXAMPLES]).to_pylist()
            tally.examples[form] = dict.fromkeys(cells, f"{file}, row {row:,}")
    return tally
