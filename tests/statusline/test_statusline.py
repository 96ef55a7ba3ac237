import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lab.product import LCS, lcs
from littlecoder_status.agents.config import merged

ACTIVE = json.loads((Path(__file__).parent.parent / "cases/statusline.json").read_bytes())
FULL = "ctx 42% (84k/200k) · CH95.2% · $0.12 est · tokens use /usage · quota 5h 23% · 7d 41% (age unknown)"
NOTHING = "ctx unknown · CH unknown · cost unknown · tokens use /usage · counter scope unknown · quota unavailable"


def line(columns=None, **changes):
    return lcs("statusline", input=json.dumps(merged(ACTIVE, changes)), env={"COLUMNS": columns}).stdout.removesuffix(
        "\n"
    )


def test_an_active_conversation_with_both_quotas(state):
    saved = b"\xef\xbb\xbf" + json.dumps(ACTIVE, indent=1).replace("\n", "\r\n").encode()
    environment = os.environ | {"LC_ALL": "C", "PYTHONIOENCODING": "ascii", "LITTLE_CODER_CONTEXT_WINDOW": "bad"}
    assert subprocess.check_output([LCS, "statusline"], input=saved, env=environment).decode().splitlines() == [FULL]
    assert not state.exists()


def test_just_after_a_compact_the_context_is_unknown():
    after = line(context_window={"used_percentage": 0, "current_usage": None, "total_input_tokens": 0})
    assert after.startswith("ctx unknown · CH unknown · $0.12 est")


def test_a_true_zero_stays_zero():
    zeroes = {"used_percentage": 0, "total_input_tokens": 5, "current_usage": {"cache_read_input_tokens": 0}}
    shown = line(context_window=zeroes, cost={"total_cost_usd": 0}, rate_limits={"five_hour": {"used_percentage": 0}})
    assert shown == "ctx 0% (5/200k) · CH0.0% · $0.00 est · tokens use /usage · quota 5h 0% · 7d 41% (age unknown)"


@pytest.mark.parametrize("version", ["2.1.131", "2.1.99", "1.9.999", None, 2.2, "", "2.1", "next", "2.1.132-rc"])
def test_older_counters_are_never_shown_as_context(version):
    shown = line(version=version, context_window={"used_percentage": 10, "total_input_tokens": 2_000_000})
    assert shown.startswith("ctx 10% · CH95.2% · $0.12 est · tokens use /usage · counter scope unknown · quota")


@pytest.mark.parametrize("version", ["2.1.132", "2.1.1000", "2.10.0", "10.0.0"])
def test_versions_compare_as_numbers(version):
    assert line(version=version) == FULL


@pytest.mark.parametrize(
    ("limits", "quota"),
    [
        (None, "quota unavailable"),
        ({"five_hour": None}, "quota 5h unavailable · 7d 41% (age unknown)"),
        ({"seven_day": {"used_percentage": "41"}}, "quota 5h 23% · 7d unavailable (age unknown)"),
        ({"spend_limit": {"used_percentage": 7}}, "quota 5h 23% · 7d 41% · spend 7% (age unknown)"),
    ],
)
def test_each_quota_window_stands_on_its_own(limits, quota):
    assert line(rate_limits=limits).endswith(f"/usage · {quota}")


@pytest.mark.parametrize(
    ("percent", "no_color", "start"),
    [(70, "", "ctx"), (70.1, "", "\x1b[33mctx"), (90.1, "", "\x1b[31mctx"), (95, "1", "ctx")],
)
def test_the_context_is_amber_then_red_even_in_a_pipe(percent, no_color, start):
    given = json.dumps(merged(ACTIVE, {"context_window": {"used_percentage": percent}}))
    assert lcs("statusline", input=given, env={"NO_COLOR": no_color}).stdout.startswith(start)


def test_it_fits_columns_by_dropping_whole_fields():
    whole = (
        r"…|ctx 42%( \(84k/200k\))?( · CH95\.2%)?( · \$0\.12 est)?( · tokens use /usage)?( · quota .* \(age unknown\))?"
    )
    for columns in range(1, len(FULL)):
        shown = line(str(columns))
        assert len(shown) <= columns
        assert re.fullmatch(whole, shown)
    assert {line(columns) for columns in (str(len(FULL)), "0", "-5", "wide", "")} == {FULL}


@pytest.mark.parametrize(
    "given", [b"", b"{", b"[1]", b"null", b"\xff\xfe\x00", b"[" * 100_000, b"9" * 9000], ids=range(7)
)
def test_whatever_arrives_it_prints_one_honest_line(given):
    done = subprocess.run([LCS, "statusline"], input=given, capture_output=True)
    assert done.returncode == 0
    assert done.stdout.decode().splitlines() == [NOTHING]
    assert done.stderr == b""


WRONG = st.sampled_from([None, True, -1, float("nan"), float("inf"), 10**400, "\x1b[2J\n", [], {}])


def spoiled(value):
    if not isinstance(value, dict):
        return WRONG
    return WRONG | st.fixed_dictionaries({key: spoiled(inner) for key, inner in value.items()})


@given(spoiled(ACTIVE))
def test_a_value_of_the_wrong_kind_is_a_missing_one(value):
    assert lcs("statusline", input=json.dumps(value)).stdout == NOTHING + "\n"


def test_its_path_imports_no_third_party_package():
    code = """if True:
        import sys; before = set(sys.modules); sys.argv = ["lcs", "statusline"]
        from littlecoder_status.__main__ import main; main()
        print({name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"""
    assert (
        subprocess.check_output([sys.executable, "-c", code], input=b"").splitlines()[-1] == b"{'littlecoder_status'}"
    )


def test_a_window_that_cannot_be_right_is_marked():
    shown = line(context_window={"used_percentage": 100, "total_input_tokens": 340_000})
    assert shown.startswith("ctx 340k (window 200k doubtful) · CH")


@pytest.mark.parametrize(("ratio", "field"), [(0.5, " · cache 50% (whole conversation)"), (50, ""), (None, "")])
def test_the_hit_ratio_is_labelled_as_the_whole_conversations(ratio, field):
    assert f"CH95.2%{field} · $0.12" in line(prompt_cache={"hit_ratio": ratio})


@pytest.mark.parametrize(
    ("seconds", "shown"), [(-5, "5h unknown"), (2400, "5h 94% resets in ~40m"), (3 * 86400, "5h 94% resets in ~3d")]
)
def test_a_quota_says_when_it_resets_and_is_unknown_after_that(seconds, shown):
    limit = {"used_percentage": 94, "resets_at": time.time() + seconds}
    assert line(rate_limits={"five_hour": limit}).endswith(f"quota {shown} · 7d 41% (age unknown)")
