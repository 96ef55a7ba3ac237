"""A status line, watchdog and read-guard for coding agents on local models. The interface is the `lcs` command."""

__all__: list[str] = []
