"""`lcs fetch-tokenizer`."""

import click
import httpx

from .. import settings
from ..probes import tokenizer
from ..text import excerpt


@click.command()
def fetch_tokenizer() -> None:
    """Download a vocabulary for servers that cannot count tokens.

    llama.cpp counts exactly and needs none. Nothing else in lcs downloads anything.
    """
    path = settings.load().vocabulary_path
    try:
        tokenizer.fetch(path)
    except (httpx.HTTPError, OSError, ValueError) as error:
        raise click.ClickException(
            f"Could not fetch {tokenizer.VOCABULARY_URL} ({excerpt(str(error), 100) or 'no answer'}). "
            f"Try again, or save that file as {path}. Until then, estimates go by bytes."
        ) from None
    click.echo(f"Saved {path}.")
