import json
import re
from pathlib import Path

import pytest

from littlecoder_status.line import Status, render
from littlecoder_status.text import hit_rate

# Lines that pi's own footer rendered.
FOOTERS = json.loads((Path(__file__).parent / "cases/footer.json").read_bytes())


@pytest.mark.parametrize("case", FOOTERS)
def test_it_renders_as_pi_does(case):
    given = case["input"]
    status = Status(
        n_ctx=given["window"],
        watchdog="armed" if given["auto"] else "off",
        cache_hit=hit_rate(given["last"]["cache_read"], sum(given["last"].values())) if given["last"] else None,
        **{
            key: given[key]
            for key in ("input", "output", "cache_read", "cache_write", "context_tokens", "model", "thinking")
        },
    )
    assert render(status, given["width"]) == case["line"]
    coloured = render(status, given["width"], colour=True)
    assert re.sub(r"\x1b\[\d+m", "", coloured) == case["line"]
    assert re.findall(r"\x1b\[(3[13])m\d", coloured) == {"none": [], "warning": ["33"], "error": ["31"]}[case["colour"]]


def test_a_cache_that_never_hits_shows_from_the_second_response():
    first, second = (Status(1000, "armed", input=5, cache_hit=0.0, responses=count) for count in (1, 2))
    assert render(first) == "↑5 0.0%/1.0k (auto)"
    assert render(second) == "↑5 CH0.0% 0.0%/1.0k (auto)"


def test_a_model_name_stays_text():
    line = render(Status(1000, "paused", model="a\x1b]0;b\x07\n\u202ec\ud83d"))
    assert line == "0.0%/1.0k (paused)  a ]0;b   c "
