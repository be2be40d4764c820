from pathlib import Path

import pytest

from clofai_core.errors import ClofaiError
from clofai_core.settings import Setting, match_name, parse_list, parse_path

WEIGHT, COUNT = Setting("weight", 1.0, "", ""), Setting("count", 1, "", "")


@pytest.mark.parametrize("typed", ["10,000", "10 000", "10\u202f000", "10'000", "10_000", "1E4", ' "10000" ', 1e4])
def test_a_number_may_have_thousands_separators(typed):
    assert WEIGHT.parse(typed) == COUNT.parse(typed) == 10_000


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("16,256", [16, 256]),
        ("0,100,1000,", [0, 100, 1000]),
        ("10,000", [10_000]),
        ("1,000, 10,000", [1000, 10_000]),
        ("0, 1,000, 2,500", [0, 1000, 2500]),
        ("1,000,10,000", [1000, 10_000]),
        ("1,000,000; 1.000.000", [1e6, 1e6]),
        ("1 10 100", [1, 10, 100]),
        ("1 000, 10 000", [1000, 10_000]),
        ("[0.001, 1e-4]", [0.001, 1e-4]),
        ('"0.5,100"', [0.5, 100]),
        ((1, "1,000"), [1, 1000]),
    ],
)
def test_a_list_of_numbers(typed, values):
    assert WEIGHT.parse_many(typed) == values


@pytest.mark.parametrize(
    ("parse", "typed", "message"),
    [
        (WEIGHT.parse, "1,500", "could mean 1500, or 1.5;"),
        (COUNT.parse, "10.000", "could mean 10000, or 10;"),
        (WEIGHT.parse, "0,001", "write 0.001"),
        (COUNT.parse, [10, 100], "must be a whole number"),
        (WEIGHT.parse_many, "10,100,000", "could mean 10 and 100000, or 10100000;"),
        (WEIGHT.parse_many, "10,100, 1000", "could mean 10 and 100 and 1000, or 10100 and 1000;"),
        (WEIGHT.parse_many, "0,1, 0,5", "or 0.1 and 0.5;"),
        (WEIGHT.parse_many, "0,001", "Cannot read 001"),
        (WEIGHT.parse_many, " , ", "at least one"),
    ],
)
def test_an_ambiguous_value_is_refused_with_both_readings(parse, typed, message):
    with pytest.raises(ClofaiError, match=message):
        parse(typed)


def test_names_and_lists_of_them():
    assert [match_name(name, ["agem", "small_cnn"]) for name in ("A-GEM", "'Small CNN'", "gem")] == [
        "agem",
        "small_cnn",
        None,
    ]
    assert [match_name(name, ["GAN", "gan"]) for name in ("gan", "Gan")] == ["gan", None]
    assert parse_list('"Stable Diffusion", "b";c,') == ["Stable Diffusion", "b", "c"]


def test_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    assert parse_path(' "~/my runs" ') == tmp_path / "my runs"
    assert parse_path("the twins'") == Path("the twins'")
    Path("'quoted'").mkdir()
    assert parse_path("'quoted'") == Path("'quoted'")
    with pytest.raises(ClofaiError, match="not a path"):
        parse_path('""')
