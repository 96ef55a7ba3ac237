"""Real pi's 60 reads on a real llama-server: through lcs, and with pi's own compaction tuned for the window."""

from contextlib import closing

from lab import homes, workload
from lab.apis import Say
from lab.llama import Llama
from lab.product import LCS
from lab.scripted import SUMMARY, Scripted

READ_PER_SECOND, WRITTEN_PER_SECOND = 1000, 40
MOST_FOR_A_HYBRID = 1.25


def seconds_on_compacting(server, tokens_read_once):
    own = [seen for seen in server.seen if seen.kind != "turn"]
    read_again = server.totals()["input"] - tokens_read_once
    return read_again / READ_PER_SECOND + server.totals(own)["output"] / WRITTEN_PER_SECOND


def sixty_reads(folder, window, command, variables, hybrid=False, **settings):
    """The amplification, the seconds spent on compacting, and the number of summaries."""
    with closing(Llama(window, hybrid=hybrid)) as llama, closing(Scripted(llama)) as server:
        server.script.extend(workload.reads(workload.modules(folder)))
        server.summary = Say(SUMMARY)
        server.reply = lambda seen: Say(SUMMARY) if seen.kind == "plain" else Scripted.reply(server, seen)
        environment = homes.pi_environment(folder / "home", server.url, window, **settings) | variables
        done = workload.run([*command, "-p", workload.TASK], environment, folder)
        assert done.stdout.strip() == "All done.", done.stderr
        assert server.refused == []
        once, read = workload.tokens_read_once(server), server.totals()["input"]
        summaries = server.of_kind("summary") + server.of_kind("plain")
        return read / once, seconds_on_compacting(server, once), len(summaries)


def described(amplification, seconds, summaries):
    return f"amplification {amplification:.3f}, {seconds:.1f} s on compacting, {summaries} summaries"


def measure(folder):
    wrapped = [LCS, "run", "--", "pi"]
    for window in (16384, 32768):
        has_targets = window == 16384
        tuned = {"reserveTokens": window // 5, "keepRecentTokens": 2048}
        theirs = sixty_reads(folder, window, ["pi"], {}, compaction=tuned)
        yield f"{window}, pi's own: {described(*theirs)}", True
        auto = sixty_reads(folder, window, wrapped, {})
        share = auto[1] / theirs[1]
        yield (
            f"{window}, auto: {described(*auto)}; {share:.0%} of pi's time (at 16k, 20%)",
            share <= 0.2 or not has_targets,
        )
        summary = sixty_reads(folder, window, wrapped, {"LITTLE_CODER_COMPACT_WITH": "summary"})
        yield f"{window}, summary: {described(*summary)} (at 16k, 1.10)", summary[0] <= 1.10 or not has_targets
        for mode, plain in [("auto", auto), ("summary", summary)]:
            hybrid = sixty_reads(folder, window, wrapped, {"LITTLE_CODER_COMPACT_WITH": mode}, hybrid=True)
            ratio = hybrid[1] / plain[1]
            yield (
                f"{window}, {mode}, hybrid: {described(*hybrid)}; {ratio:.2f}x the plain model ({MOST_FOR_A_HYBRID}x)",
                ratio <= MOST_FOR_A_HYBRID,
            )
