import json

import pytest

from tests import golden

EXPECTED = json.loads(golden.FILE.read_text("utf-8"))


@pytest.mark.parametrize("command", golden.COMMANDS)
def test_a_command_prints_the_golden_values(command):
    expected, printed = EXPECTED[command], golden.printed(command)
    # A report may gain names. Nothing else may change, and a run's length is among its figures.
    differing = [
        f"{path}: was {value!r}, is {printed.get(path, 'missing')!r}"
        for path, value in expected.items()
        if printed.get(path, "missing") != value
    ]
    assert not differing, "\n".join([f"{len(differing):,} values differ:", *differing[:20]])
