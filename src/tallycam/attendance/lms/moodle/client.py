"""One call to Moodle's REST service. The token travels only in the body, and no redirect is followed."""

import json
import re
import ssl
from contextlib import closing, suppress
from functools import cached_property
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlencode, urlsplit

from tallycam.errors import TallycamError
from tallycam.text import clean_text

TIMEOUT_S = 60.0
_ENDPOINT = "/webservice/rest/server.php"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_MAX_ANSWER_BYTES = 100 * 2**20  # A year's sessions of a course of 1,000 students take about 25 MB.
_SITE_WIDE_ERRORS = {  # by Moodle's error code
    "invalidtoken": "Moodle does not accept the token. It may have expired or been deleted.",
    "accessexception": "Moodle does not let the token call {function}. Check that its service is enabled and has that "
    "function, that its user may use the service and the REST protocol, and that it has not expired.",
    "sitemaintenance": "Moodle is in maintenance mode.",
    "dbconnectionfailed": "Moodle cannot reach its database.",
}


class MoodleError(TallycamError):
    """Moodle did not do what it was asked."""


class MoodleUnavailableError(MoodleError):
    """Moodle is out of reach, or refuses the token. A change that was asked for may still have been made."""


class MoodleRefusedError(MoodleError):
    """Moodle refused one request. `code` is its error code, which is the same in every language."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message, code)
        self.code = code


def parse_address(text: str) -> str:
    """Return the address of Moodle's front page, with no final slash."""
    text = text.strip()
    with suppress(ValueError):
        url = urlsplit(text if "://" in text else f"https://{text}")
        path = re.sub(rf"({re.escape(_ENDPOINT)}|/my|/login/index\.php|/index\.php)?/*$", "", url.path, count=1)
        if url.scheme == "http" and url.hostname not in _LOOPBACK:
            raise TallycamError("Moodle's address must begin with https://, or others could read the token.")
        is_plain = re.fullmatch(r"[!-~]{1,500}", url.netloc + path) and "@" not in url.netloc
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and is_plain:
            return f"{url.scheme}://{url.netloc.lower()}{path}"
    raise TallycamError("Give the address of Moodle's front page, such as https://moodle.example.edu.")


class MoodleClient:
    def __init__(self, address: str, token: str) -> None:
        self.address, self._token = parse_address(address), token

    def call(self, function: str, **parameters: object) -> object:
        """Return the answer's JSON value. Moodle sends its errors with the status 200, and they are raised."""
        fields = {"wstoken": self._token, "wsfunction": function, "moodlewsrestformat": "json"} | parameters
        try:
            answer = json.loads(self._post(urlencode(fields).encode()))
        except (ValueError, RecursionError):
            raise MoodleUnavailableError(
                f"{self.address} sent an answer that is not JSON. It may be a page for signing in or for maintenance, "
                "or Moodle may be set to display its debug messages."
            ) from None
        if not (isinstance(answer, dict) and ("exception" in answer or "errorcode" in answer)):
            return answer
        code = self._quote(answer.get("errorcode"))
        if code in _SITE_WIDE_ERRORS:
            raise MoodleUnavailableError(_SITE_WIDE_ERRORS[code].format(function=function))
        reason = self._quote(answer.get("message") or answer.get("error")).rstrip(".")
        raise MoodleRefusedError(f"Moodle refused {function}: {reason} ({code}).", code)

    def _post(self, content: bytes) -> bytes:
        headers = {"Content-Type": "application/x-www-form-urlencoded", "User-Agent": "Tallycam"}
        try:
            with closing(self._connect()) as connection:
                connection.request("POST", urlsplit(self.address).path + _ENDPOINT, content, headers)
                response = connection.getresponse()
                if response.status != HTTPStatus.OK:
                    raise MoodleUnavailableError(self._explain_status(response.status, response.getheader("Location")))
                body = response.read(_MAX_ANSWER_BYTES + 1)
        except ssl.SSLCertVerificationError as error:
            raise MoodleUnavailableError(
                f"{self.address} has a certificate that is not trusted: {error.verify_message}."
            ) from None
        except (OSError, HTTPException, UnicodeError) as error:
            reason = getattr(error, "strerror", None) or "no answer"
            raise MoodleUnavailableError(f"{self.address} cannot be reached: {reason}.") from None
        if len(body) > _MAX_ANSWER_BYTES:
            raise MoodleError(f"Moodle's answer is larger than the limit of {_MAX_ANSWER_BYTES // 2**20} MB.")
        if response.length:
            raise MoodleUnavailableError(f"The answer of {self.address} was cut short.")
        return body

    def _connect(self) -> HTTPConnection:
        url = urlsplit(self.address)
        if url.scheme == "http":
            return HTTPConnection(url.netloc, timeout=TIMEOUT_S)
        return HTTPSConnection(url.netloc, timeout=TIMEOUT_S, context=self._tls_context)

    @cached_property
    def _tls_context(self) -> ssl.SSLContext:
        return ssl.create_default_context()

    def _explain_status(self, status: int, location: str | None) -> str:
        if location:
            target = self._quote(location).partition("?")[0]
            return f"{self.address} redirects to {target}. The token is not sent on: use Moodle's own address."
        causes = {403: " Web services or the REST protocol may be switched off.", 404: " Check the address."}
        return f"{self.address} answered with the status {status}.{causes.get(status, '')}"

    def _quote(self, text: object) -> str:
        """Text from Moodle, made fit to show and to store. An error may repeat the request, with its token."""
        return clean_text(str(text or "").replace(self._token, "[token]")[:300], "answer") or ""
