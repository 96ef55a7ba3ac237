"""Real pi looks at many screenshots."""

import json

import pytest

from lab import homes, workload
from lab.apis import Say
from lab.product import LCS
from lab.screenshots import Sighted, images_in, png
from lab.scripted import Scripted

pytestmark = pytest.mark.live

NOTE_THE_SIZES = """import { appendFileSync } from "node:fs";
const usual = globalThis.fetch;
export default () => {
  globalThis.fetch = (url, options) => (appendFileSync(SIZES, `${options?.body?.length ?? 0} `), usual(url, options));
};"""


@pytest.mark.parametrize("count", [24, pytest.param(72, marks=pytest.mark.slow)])
def test_pi_finishes_its_screenshots_and_stops_sending_those_that_are_hidden(keep, tmp_path, project, count):
    server = keep(Scripted(Sighted(12288)))
    for number in range(count):
        (project / f"{number}.png").write_bytes(png(number))
        server.script.append(Say(calls=[(f"call_{number:04}", "read", {"path": f"{number}.png"})]))
    sizes = tmp_path / "sizes.txt"
    (tmp_path / "sizes.js").write_text(NOTE_THE_SIZES.replace("SIZES", json.dumps(str(sizes))))
    environment = homes.pi_environment(tmp_path / "home", server.url, 12288)

    command = [LCS, "run", "--", "pi", "-e", tmp_path / "sizes.js", "-p", "Look at each."]
    done = workload.run(command, environment, project)

    assert done.stdout.strip() == "All done.", done.stderr
    assert server.refused == []
    seen = {image for turn in server.of_kind("turn") for image in images_in(turn.body)}
    assert len(seen) == count
    assert min(map(len, seen)) > 100_000
    assert max(map(int, sizes.read_text().split())) < 14 * max(map(len, seen))
