"""`--gates-file`."""

import pytest

from podfit.errors import PodfitError
from podfit.rules.model.gates import Gate
from workers.runtime.gates_file import read_gates_file

CLEAN = """\
errors:
  query: errors{pod=~"$pods"}
  tolerance: 50%
  ignoreBelow: 1e-3
queue:
  query: |
    max(depth{app="$workload"})
  max: 100
"""


def read(tmp_path, content):
    (path := tmp_path / "gates.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_gates_file(path)


@pytest.mark.parametrize(
    "saved", [CLEAN, CLEAN.replace("\n", "\r\n"), CLEAN.encode("utf-8-sig"), CLEAN.encode("utf-16")]
)
def test_a_file_as_people_save_it(tmp_path, saved):
    assert read(tmp_path, saved) == (
        Gate("errors", 'errors{pod=~"$pods"}', None, 0.5, 0.001),
        Gate("queue", 'max(depth{app="$workload"})', 100),
    )


@pytest.mark.parametrize(
    ("typed", "query"),
    [
        ("sum\xa0by\u202f(le)\u3000(u\u200bp\xad)", "sum by (le) (up)"),
        *[(each, each) for each in ('up{a="\\"\xa0\u2013"}', "up{a='\u201c',b=`\xa0`}", "gr\xf6\xdfe")],
        ("up # it\u2019s Bob's\n  or\xa0up{a='b'}", "up # it\u2019s Bob's\nor up{a='b'}"),
    ],
)
def test_odd_spaces_are_harmless_and_strings_stay_as_they_are(tmp_path, typed, query):
    assert read(tmp_path, f"a:\n max: 1\n query: |\n  {typed}\n")[0].query == query


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("$pods", "$pod"), "errors.query: $pod is not one of $namespace"),
        (
            CLEAN.replace('"$pods"', "\u201c$pods\u201d"),
            "errors.query: it has \u201c (U+201C, left double quotation mark)",
        ),
        (CLEAN.replace("max(", "1 \u2013 max("), "queue.query: it has \u2013 (U+2013, en dash) outside a string"),
        (CLEAN.replace("50%", "0.5"), "errors.tolerance: write a percentage"),
        (CLEAN.replace("max: 100", "Max: 100"), "queue.Max: Extra inputs"),
        (CLEAN.replace("  max: 100\n", ""), "queue: it needs a max"),
        (CLEAN.replace("100", "100ms"), "queue.max: Input should be a valid number"),
        (CLEAN.replace("queue:", "errors:"), "it has errors twice"),
        (CLEAN + "  max: 5\n", "it has max twice"),
        (CLEAN.replace("queue:", "my queue:"), "'my queue' is not a name"),
        (CLEAN.replace("  max", "\tmax"), "line 7"),
        ("- query: up", "Input should be a valid dictionary"),
        ("a: &a {query: up, max: 1}\nb: *a", "it has a YAML alias"),
        pytest.param("#" * 300_000, "larger than 256 KiB", id="large"),
        pytest.param("[" * 100_000, "nested", id="deep"),
    ],
)
def test_a_bad_file_names_the_gate_the_field_and_the_cause(tmp_path, content, cause):
    with pytest.raises(PodfitError, match="--gates-file") as error:
        read(tmp_path, content)
    assert cause in str(error.value)
