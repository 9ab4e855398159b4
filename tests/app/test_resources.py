import re
from collections import Counter

import pytest

from batchlab.app import Visualiser, resources
from batchlab.core import InputError, Scenario


@pytest.mark.parametrize("entry", ["page", "visualiser", "standalone"])
def test_pasted_modules_share_no_top_level_name(entry):
    script = resources.script(entry)
    names = re.findall(r"^(?:export )?(?:async )?(?:const|let|class|function) (\w+)", script, re.M)
    assert "App" in names
    assert [name for name, count in Counter(names).items() if count > 1] == []
    assert not re.search(r"^import ", script, re.M)


def test_a_visualiser_takes_options_or_a_scenario_and_refuses_bad_ones():
    assert Visualiser(slots=8, theme="dark").scenario == Scenario(slots=8)
    assert Visualiser(Scenario(seed=1), slots=2, width=600).scenario == Scenario(seed=1, slots=2)
    for options in ({"slot": 8}, {"slots": 0}, {"controls": ["slot"]}, {"theme": "pink"}):
        with pytest.raises(InputError):
            Visualiser(**options)
