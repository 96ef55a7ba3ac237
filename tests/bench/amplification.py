"""Real pi's 60 reads on a real llama-server: through lcs, and with pi's own compaction tuned for the window."""

from contextlib import closing

from lab import homes, workload
from lab.apis import Say
from lab.llama import Llama
from lab.product import LCS
from lab.scripted import SUMMARY, Scripted


def sixty_reads(folder, window, command, **settings):
    """The server afterwards, and the tokens of the whole conversation."""
    with closing(Llama(window)) as llama, closing(Scripted(llama)) as server:
        server.script.extend(workload.reads(workload.modules(folder)))
        server.summary = Say(SUMMARY)
        server.reply = lambda seen: Say(SUMMARY) if seen.kind == "plain" else Scripted.reply(server, seen)
        environment = homes.pi_environment(folder / "home", server.url, window, **settings)
        done = workload.run([*command, "-p", workload.TASK], environment, folder)
        assert (done.stdout.strip(), server.refused) == ("All done.", []), done.stderr
        return server, workload.tokens_read_once(server)


def measure(folder):
    for window, target in [(16384, 1.10), (32768, None)]:
        ours, once = sixty_reads(folder, window, [LCS, "run", "--", "pi"])
        theirs, _ = sixty_reads(
            folder, window, ["pi"], compaction={"reserveTokens": window // 5, "keepRecentTokens": 2048}
        )
        figure, baseline = (server.totals()["input"] / once for server in (ours, theirs))
        cached = min(summary.cached / summary.prompt for summary in ours.of_kind("summary"))
        summaries = f"{len(ours.of_kind('summary'))} summaries at least {cached:.1%} cached"
        yield (
            f"amplification in {window}: {figure:.3f}, {summaries}; "
            f"pi's own {baseline:.3f}, {len(theirs.of_kind('plain'))} summaries (target {target or 'none'})",
            not target or figure <= target,
        )
