import base64

import httpx
import pytest

from lab.agent import Agent
from lab.product import lcs, status
from littlecoder_status.probes.tokenizer import VOCABULARY_URL

BYTES_ONLY = b"".join(b"%s %d\n" % (base64.b64encode(bytes([byte])), byte) for byte in range(256))


@pytest.mark.parametrize("fetched", [False, True])
def test_the_vocabulary_catches_text_that_bytes_underestimate(respx_mock, proxy, server, fetched):
    respx_mock.route(host="127.0.0.1").pass_through()
    if fetched:
        respx_mock.get(VOCABULARY_URL).respond(content=BYTES_ONLY)
        assert "Saved" in lcs("fetch-tokenizer").stdout
    server.engine.routes = {"/props"}
    Agent(proxy.url).add_user("Go.").add_calls(("read", {}, "+/=\n" * 2500)).send()
    assert len(server.refused) == (not fetched)
    assert status()["trims"] == 1


@pytest.mark.parametrize(
    "answer", [httpx.ConnectError("no route"), httpx.Response(404), httpx.Response(200, text="<html>")]
)
def test_a_failed_download_says_what_to_do_and_saves_nothing(respx_mock, state, answer):
    respx_mock.get(VOCABULARY_URL).mock(side_effect=[answer])
    [said] = lcs("fetch-tokenizer", expect=1).stderr.splitlines()
    assert "Try again, or save that file as" in said
    assert not state.exists()
