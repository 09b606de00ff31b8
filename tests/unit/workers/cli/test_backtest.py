"""`podfit backtest`, and files as people save them."""

import csv
import io
import json

import pytest
from typer.testing import CliRunner

from podfit.errors import PodfitError
from workers.cli.app import build_app
from workers.cli.usage_file import read_usage

START, MI = 1704067200, 2**20
HEADER = "time,workload,cpu,memory\n"
CLEAN = {"web": [(START, 0.25, 512 * MI), (START + 300, 1.5, 768 * MI)]}


def read(text):
    return read_usage(io.StringIO(text, newline=""), "usage.csv")


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "1704067200,web,0.25,536870912\n1704067500000,web,1.5,805306368",
        "Time;Workload;CPU;Memory\r\n1704067200;web;0,25;536.870.912\r\n;;;\r\n1704067500;web;1,500;805 306 368\r\n",
        "Usage of web\n\nmemory\tnote\tcpu\tworkload\ttime\n768Mi\t\t1500m\tweb\t1704067500\n"
        "512 MiB\tx\t250m\tweb\t1704067200\n",
        ' time , workload , cpu , memory\n2024-01-01, web, .25, "536,870,912"\n2024-01-01 00:05:00,web ,1.5,0.75Gi,\n',
        HEADER
        + "2024-01-01T01:00:00+01:00,web,2.5e-1,536870912.0\n" * 2
        + HEADER
        + "2024-01-01t00:05:00z,web,1.5,786432Ki\n",
    ],
)
def test_a_file_as_people_save_it(text):
    assert read(text) == CLEAN


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it has no header; it needs time,workload,cpu,memory"),
        ("time,pod,cpu,memory\n", "its header has no column workload"),
        (HEADER, "no rows"),
        (HEADER + "01/02/2024,web,1,1Gi", "line 2: time '01/02/2024' is neither Unix seconds nor a date"),
        (HEADER + "45292.5,web,1,1Gi", "is not in Unix seconds"),
        (
            HEADER + "\n1704067200,web,0,25,1Gi",
            "line 3: it has 5 cells, and the header 4; put a number that has a comma in",
        ),
        (HEADER + "1704067200,web,,1Gi", "cpu is empty"),
        (HEADER + "1704067200,web,nan,1Gi", "cpu 'nan' is not an amount"),
        (HEADER + "1704067200,web,1,1Gi\n1704067500,Web,1,1Gi", "lines 2 and 3 spell a workload as 'web' and 'Web'"),
        (HEADER + "1704067200,web,2500,1Gi", "write millicores as 250m"),
        (HEADER + "1704067200,web,1,512m", "memory '512m' is not an amount such as 536870912 or 512Mi"),
        (HEADER + '1704067200,web,1,"1,500Mi"', "can be read in two ways"),
        (HEADER + "1704067200,web,1,512", "never uses over 512 bytes of memory; add a unit"),
        (HEADER + "1704067200,web,1,1Gi\n1704067200,web,2,1Gi", "lines 2 and 3 give workload 'web' different usage"),
        (HEADER + "1704067200," + "w" * 200_000 + ",1,1Gi", "field larger than field limit"),
    ],
    ids=lambda value: value[-40:],
)
def test_a_file_that_cannot_be_read_names_the_cause(text, cause):
    with pytest.raises(PodfitError, match=f"usage.csv: .*{cause}"):
        read(text)


@pytest.fixture
def backtest(tmp_path):
    """A day at 180m and 300Mi, and then one at 300m, for a workload named like a formula. Another has two rows."""
    rows = [f"{START + step * 300},=web,{0.18 if step < 289 else 0.3},300Mi\n" for step in range(577)]
    path = tmp_path / "usage.csv"
    path.write_text(HEADER + "".join(rows) + f"{START},new,0.1,1Gi\n", encoding="utf-8-sig")
    app = build_app("backtest")
    return lambda *flags: CliRunner().invoke(app, ["backtest", str(path), *flags], catch_exceptions=False).stdout


def test_csv_has_each_change_from_just_after_its_sample(backtest):
    assert list(csv.reader(backtest("-o", "csv").splitlines()))[1:] == [
        [str(START + 1), "'=web", "0.208", str(445 * MI)],
        [str(START + 299 * 300 + 1), "'=web", "0.308", str(445 * MI)],
        [str(START + 1), "new", "0.115", str(1278 * MI)],
    ]


def test_the_scores_stand_beside_those_of_a_fixed_size(backtest):
    web, new = json.loads(backtest("-o", "json"))["workloads"]
    assert (web["podfit"]["cpuShort"], web["fixed"]["cpuShort"], new["podfit"]) == (11 / 289, 288 / 289, None)
    text = backtest()
    assert text.splitlines()[1].split() == ["=web", "podfit", "304m", "3.81%", "445Mi", "0.000%", "0", "7.0"]
    assert "Not scored" in text and "new (115m, 1278Mi)" in text
