from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest

from qad_core.base.errors import QadError
from qad_core.data.cells import Spelling, as_decimals, number, read_cell, seconds
from qad_core.data.whole_columns import read_column

COMMA = Spelling(",")


@pytest.mark.parametrize(
    ("text", "decimal", "value"),
    [
        ("1,234.5", ".", 1234.5),
        ("1,234,567", ".", 1234567),
        ("1.234,5", ",", 1234.5),
        ("1\u202f234,5", ",", 1234.5),
        ("1,234", ",", 1.234),
        ("−1.5E2", ".", -150),
        ("(2.5)", ".", -2.5),
        ("2,5-", ",", -2.5),
        ("１２", ".", 12),
        (" TRUE ", ".", 1),
        ("N/A", ".", np.nan),
        ("-$1,234.50", ".", -1234.5),
        ("($5)", ".", -5),
        ("USD -36.62", ".", -36.62),
        ("1.234,5 €", ",", 1234.5),
        ("CHF 1’234.50", ".", 1234.5),
        ("12,34,567.5", ".", 1234567.5),
        (" $ -   ", ".", 0),
        ("35,26 zł", ",", 35.26),
        ("'-$12", ".", -12),
        ("'-", ".", np.nan),
        ("1.1 %", ".", 0.011),
        ("-Infinity", ".", -np.inf),
    ],
)
def test_numbers_as_people_write_them(text, decimal, value):
    np.testing.assert_equal(number(text, Spelling(decimal)), value)


@pytest.mark.parametrize(
    "cell", ["1,234", "1_0", "inf", "1e999", "#DIV/0!", "(-1)", "()", "$", "SKU 12", "1$2", 10**400]
)
def test_what_is_no_finite_number_is_refused(cell):
    with pytest.raises(QadError, match="row 8, column 'a', is"):
        read_cell(cell, "number", "a", 7)


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-31T14:05:00",
        "2024-01-31 15:05:00+01:00",
        "2024/01/31 14:05",
        "31.01.2024 14:05:00.25",
        "31/01/2024 14:05",
        "1/31/24 2:05 PM",
        "31 Jan 2024 14:05",
        "31-JAN-24 14:05:00 UTC",
        "January 31, 2024 2:05pm",
        "20240131T140500",
        "31/Jan/2024:15:05:00 +0100",
        "Wed, 31 Jan 2024 14:05:00 GMT",
        "Wednesday, January 31, 2024 9:05 AM EST",
        "Wed Jan 31 15:05:00 CET 2024",
        "31JAN2024:14:05:00",
        "31.01.2024 14:05:00,250",
        "31/01/2024 19:35 GMT+5:30",
        "31/01/2024 10:35 -0330",
    ],
)
def test_dates_as_people_write_them(text):
    assert seconds(text) == (datetime(2024, 1, 31, 14, 5) - datetime(1970, 1, 1)).total_seconds()


@pytest.mark.parametrize("kind", ["number", "date"])
@pytest.mark.parametrize("spelling", [Spelling(), COMMA])
def test_a_cell_is_read_the_same_by_arrow_and_by_itself(kind, spelling):
    rng = np.random.default_rng(0)
    pieces = ["1", "07", "234", ".", ",", "-", "+", "e", " ", "nan", "inf", "x", "0x", "_"]
    texts = ["".join(rng.choice(pieces, rng.integers(1, 5))) for _ in range(1500)]
    texts += map(repr, (rng.normal(size=100) * 10.0 ** rng.integers(-30, 30, 100)).tolist())
    for day in ("2024-02-29", "2023-02-29", "1969-12-31", "2024-02", "2024"):
        texts += [day + end for end in ("", "T05", " 23:59", "T23:59:59.75", "T10:00:00+02:00")]

    def outcome(read, *arguments):
        try:
            return float(np.ravel(read(*arguments, spelling))[0])
        except QadError as error:
            return str(error)

    for text in texts:
        alone = outcome(read_cell, text, kind, "a", 0)
        np.testing.assert_equal(outcome(read_column, pa.array([text]), kind, "a"), alone, text)


def test_float32_stands_for_the_decimal_that_numpy_prints():
    rng = np.random.default_rng(0)
    narrow = np.r_[rng.normal(size=3000) * 10.0 ** rng.integers(-9, 6, 3000), 14.62, 0.1].astype(
        "f4"
    )
    assert as_decimals(narrow.astype(float)).tolist() == [float(str(x)) for x in narrow]
    others = np.r_[rng.normal(size=100), 2.0**40, 1_700_009_984, 0.5, 1e300, np.nan]
    np.testing.assert_array_equal(as_decimals(others), others)


@pytest.mark.parametrize("text", ["Feb 21 15:00:00", "2024-01-31 14:05 CST"])
def test_a_date_with_no_year_or_an_unclear_zone_is_not_guessed(text):
    with pytest.raises(ValueError):
        seconds(text)
