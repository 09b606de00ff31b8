"""Figures and cells."""

import csv

import pytest

from cli.shared.options import PriceSettings
from cli.shared.output import bytes_text, cores_text, print_csv


def test_text_in_a_csv_stays_text_and_a_number_a_number(capsys):
    print_csv(["a"], [["=1+1", "-x", "@x", "007", "1e5", "2024-01-02", "1a", 'a,"b"\r\n=1', -1.5, None]])
    row = ["'=1+1", "'-x", "'@x", "'007", "'1e5", "'2024-01-02", "1a", 'a,"b"  =1', "-1.5", ""]
    assert list(csv.reader(capsys.readouterr().out.splitlines())) == [["a"], row]


@pytest.mark.parametrize(
    ("amount", "currency", "text"),
    [(1234.5, "$", "$1,234"), (-4.071, "€", "-€4.07"), (-0.001, "$", "$0"), (12, "CHF", "CHF 12"), (12, "", "12")],
)
def test_money(amount, currency, text):
    assert PriceSettings(currency=currency).money(amount) == text


def test_sums_of_requests():
    assert [cores_text(each) for each in (0, 250, -250, 1500, 10_000, 1_234_567)] == [
        "0",
        "250m",
        "-250m",
        "1.5",
        "10",
        "1,235",
    ]
    assert [bytes_text(each * 2**20) for each in (0, 445, -1536, 2**21)] == ["0", "445Mi", "-1.5Gi", "2Ti"]


def test_no_formula_hides_behind_a_space_or_a_semicolon(capsys):
    print_csv(["a"], [["\t=1", "a;=1", "1E5", "1/2", "a; --b"]])
    assert capsys.readouterr().out == "a\n' =1,a;'=1,'1E5,'1/2,a; --b\n"
