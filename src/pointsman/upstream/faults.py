"""The one place where libcurl's errors become failures, and where failures lose their secrets."""

import os

import pycurl
from msgspec.structs import replace

from pointsman.catalog.model import Provider
from pointsman.errors import Failure, UpstreamError

_SHORTEST_SECRET = 6  # Replacing a placeholder key such as "x" would garble the message.
_UNREACHABLE = {
    pycurl.E_COULDNT_RESOLVE_HOST: "its host name is not known",
    pycurl.E_COULDNT_CONNECT: "if a proxy is set, its address cannot be used",
}
"""libcurl's own messages for these may hold a proxy's URL, and that may hold a password."""
_UNTRUSTED = (pycurl.E_PEER_FAILED_VERIFICATION, pycurl.E_SSL_CACERT_BADFILE)


def failure_of(curl: pycurl.Curl, code: int, message: str, name: str) -> Failure:
    lead = f"cannot connect to {name}"
    if (refusal := curl.getinfo(pycurl.HTTP_CONNECTCODE)) >= 300:
        return Failure("overloaded", f"{lead}: the proxy answered {refusal}", unreachable=True)
    if curl.getinfo(pycurl.RESPONSE_CODE):
        return Failure("overloaded", f"the connection to {name} broke during the reply", code="stream_cut")
    if code == pycurl.E_OPERATION_TIMEDOUT:
        return Failure("timeout", f"{lead}: no answer in time", unreachable=True)
    if code in _UNTRUSTED:
        return Failure("overloaded", f"{lead}: {message}", unreachable=True, waiting_helps=False)
    if code == pycurl.E_SSL_CONNECT_ERROR:
        return Failure("overloaded", f"{lead}: {message}", unreachable=True)
    if code in _UNREACHABLE:
        number = curl.getinfo(pycurl.OS_ERRNO) if code == pycurl.E_COULDNT_CONNECT else 0
        return Failure(
            "overloaded", f"{lead}: {os.strerror(number) if number else _UNREACHABLE[code]}", unreachable=True
        )
    if code == pycurl.E_URL_MALFORMAT:
        return unfit(name)
    return Failure("overloaded", f"the connection to {name} broke ({message})")


def unfit(name: str) -> Failure:
    return Failure("auth", f"a key, header or base_url of {name} holds characters that HTTP cannot carry")


def redacted(error: UpstreamError, provider: Provider, key: str) -> UpstreamError:
    message = error.failure.message
    for secret in (key, *provider.keys, *(value for _, value in provider.headers)):
        if len(secret) >= _SHORTEST_SECRET:
            message = message.replace(secret, "[redacted]")
    return UpstreamError(replace(error.failure, message=message))
