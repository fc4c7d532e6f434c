import click

from memoryreview.cli.base import say


@click.command()
@click.option(
    "--url", envvar="MEMORYREVIEW_URL", default="http://127.0.0.1:8000", show_default=True, show_envvar=True
)
def mcp(url: str) -> None:
    """Serve MCP on standard input and output.

    It is for an MCP host to start, and passes each tool call on to a running server. Set MEMORYREVIEW_TOKEN
    to an agent token.
    """
    from httpx2 import InvalidURL

    from memoryreview.api.mcp import stdio
    from memoryreview.client import Error

    try:
        stdio.serve(url, warn=say)
    except InvalidURL as error:
        raise click.ClickException(f"The server's URL, {url!r}, is not valid: {error}") from error
    except Error as error:
        raise click.ClickException(str(error)) from error
