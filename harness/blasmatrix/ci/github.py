"""GitHub's REST API, through PyGithub's transport, for the repository that the job runs in."""

import contextlib
import os
import time
from collections.abc import Iterator, Mapping
from typing import Any

import requests
from github import Auth, Github, GithubException, GithubRetry, RateLimitExceededException
from urllib3 import BaseHTTPResponse, Retry

from blasmatrix.errors import BlasmatrixError, UsageError
from blasmatrix.results.text import one_line

TRIES = 5
SECONDS_BETWEEN_WRITES = 1.0


class GitHubError(BlasmatrixError):
    """A request failed. `code` is its HTTP status, or 0 where no clear answer came."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code

    @property
    def may_have_worked(self) -> bool:
        return not 400 <= self.code < 500


class _Retry(GithubRetry):
    """Wait out rate limits for every method, but repeat a POST for no other reason."""

    def is_retry(self, method: str, status_code: int, has_retry_after: bool = False) -> bool:
        return status_code in (403, 429) or super().is_retry(method, status_code, has_retry_after)

    def get_retry_after(self, response: BaseHTTPResponse) -> float | None:
        stated = super().get_retry_after(response)
        if stated is not None or response.status != 429:
            return stated
        if response.headers.get("x-ratelimit-remaining") == "0":
            return max(int(response.headers.get("x-ratelimit-reset", 0)) - time.time(), 0) + 1
        return self.secondary_rate_wait


class Client:
    """The REST client. A path that does not start with `/` lies under `/repos/OWNER/NAME/`."""

    def __init__(self, *, dry_run: bool = False) -> None:
        self.dry_run = dry_run
        self.repository = variable("GITHUB_REPOSITORY")
        token = variable("GITHUB_TOKEN")
        if not (token.isascii() and token.isprintable()):
            raise UsageError("GITHUB_TOKEN holds a character that no token has")
        url = os.environ.get("GITHUB_API_URL", "https://api.github.com").rstrip("/")
        if not url.startswith(("https://", "http://")):
            raise UsageError("GITHUB_API_URL must start with https://")
        self._requester = Github(
            auth=Auth.Token(token),
            base_url=url,
            retry=_Retry(total=TRIES, backoff_factor=1, allowed_methods={"GET", "PATCH"}),
            timeout=60,
            seconds_between_requests=0,
            seconds_between_writes=SECONDS_BETWEEN_WRITES,
        ).requester

    def get(self, path: str) -> Any:
        return self._request("GET", path)[1]

    def each(self, path: str, key: str = "", **query: str) -> Iterator[dict[str, Any]]:
        """The items of a list, or of the list under `key`, on every page."""
        headers, page = self._request("GET", path, {**query, "per_page": 100})
        while True:
            yield from page[key] if key else page
            links = requests.utils.parse_header_links(headers.get("link", ""))
            following = [link["url"] for link in links if link.get("rel") == "next"]
            if not following:
                return
            headers, page = self._request("GET", following[0])

    def write(self, method: str, path: str, body: Mapping[str, Any] | None = None) -> None:
        if self.dry_run:
            print(f"Would send {method} {self._url(path)}")
        else:
            self._request(method, path, body=body)

    def download(self, artifact: Mapping[str, Any], limit: int) -> bytes:
        """An artifact's zip archive. Its store is another host, which never sees the token."""
        path = f"actions/artifacts/{artifact['id']}/zip"
        location = self._request("GET", path)[0].get("location", "")
        data = bytearray()
        with requests.Session() as session, _explained(f"the download of {artifact['name']}"):
            retry = Retry(TRIES, backoff_factor=1, status_forcelist=(500, 502, 503))
            for scheme in ("http://", "https://"):
                session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
            with session.get(location, stream=True, timeout=60) as response:
                response.raise_for_status()
                for chunk in response.iter_content(1 << 16):
                    data += chunk
                    if len(data) > limit:
                        raise GitHubError(f"{artifact['name']} is over {limit >> 20} MiB", 413)
        return bytes(data)

    def _url(self, path: str) -> str:
        whole = path.startswith(("/", "http://", "https://"))
        return path if whole else f"/repos/{self.repository}/{path}".rstrip("/")

    def _request(
        self,
        method: str,
        path: str,
        query: dict[str, Any] | None = None,
        body: Mapping[str, Any] | None = None,
    ) -> tuple[dict[str, Any], Any]:
        with _explained(f"{method} {self._url(path)}"):
            return self._requester.requestJsonAndCheck(method, self._url(path), query, input=body)


def variable(name: str) -> str:
    if value := os.environ.get(name, "").strip():
        return value
    raise UsageError(f"{name} is not set; this command runs in a job of GitHub Actions")


@contextlib.contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except GithubException as error:
        said = error.data.get("message", "") if isinstance(error.data, dict) else ""
        code = 429 if isinstance(error, RateLimitExceededException) else error.status
        raise GitHubError(f"{what}: HTTP {error.status} {one_line(str(said), 200)}", code) from None
    except requests.exceptions.RetryError:
        raise GitHubError(f"{what}: still refused after {TRIES} retries", 0) from None
    except (requests.RequestException, ValueError, AssertionError, RuntimeError) as error:
        # Their text may hold a signed address. PyGithub asserts that a link stays on its host.
        raise GitHubError(f"{what}: no usable answer ({type(error).__name__})", 0) from None
