"""Say why a request to the Hub failed. Only a status is passed on: a server's own message might quote the token."""

from collections.abc import Iterator
from contextlib import contextmanager

from pragya_tok.runtime.folder.location import http_status
from pragya_tok.runtime.validation import LoadError

_CAUSES = {
    **dict.fromkeys(
        [401, 403], "the Hub refused the token. Log in with one that can write to this repo: hf auth login"
    ),
    **dict.fromkeys([409, 412], "another commit came first. Run the command again"),
}
_PASSING = (408, 429, 500, 502, 503, 504)


def _status(error: Exception) -> int | None:
    return http_status(error) or http_status(error.__cause__)


def cause_of(error: Exception) -> str:
    status = _status(error)
    if status is None:
        return f"the Hub cannot be reached, or there is no token ({type(error).__name__})"
    if status in _PASSING:
        return f"the Hub answered with status {status}. Try again"
    return _CAUSES.get(status, f"the Hub refused the request with status {status}")


@contextmanager
def hub_errors(repo_id: str) -> Iterator[None]:
    """For the requests that come before a commit. Our own refusals pass through as they are."""
    try:
        yield
    except Exception as error:  # The client's errors have no common class across its releases.
        if type(error) in (ValueError, LoadError, FileExistsError) and not _status(error):
            raise
        raise OSError(f"Cannot push to {repo_id}: {cause_of(error)}. Nothing was committed.") from None
