"""The one place where libcurl's errors become failures, and where failures lose their secrets."""

import os

import pycurl
from msgspec.structs import replace

from pointsman.catalog.model import Provider
from pointsman.errors import Failure, UpstreamError

_SHORTEST_SECRET = 6  # Replacing a placeholder key such as "x" would garble the message.
_UNTRUSTED = (pycurl.E_PEER_FAILED_VERIFICATION, pycurl.E_SSL_CACERT_BADFILE)
_BREAKS = {
    pycurl.E_GOT_NOTHING: "it was closed with no answer",
    pycurl.E_SEND_FAIL_REWIND: "it was closed with no answer",
    pycurl.E_SEND_ERROR: "it was reset",
    pycurl.E_RECV_ERROR: "it was reset",
    pycurl.E_UNSUPPORTED_PROTOCOL: "the answer is not HTTP",
    pycurl.E_ABORTED_BY_CALLBACK: "the router closed it",
}


def failure_of(curl: pycurl.Curl, code: int, message: str, name: str) -> Failure:
    """libcurl's own message may hold a proxy's URL, and that a password, so only those about TLS are repeated."""
    if (refusal := curl.getinfo(pycurl.HTTP_CONNECTCODE)) >= 300:
        return _unreachable(name, f"the proxy answered {refusal}")
    if code == pycurl.E_BAD_CONTENT_ENCODING:
        return Failure("overloaded", f"the reply of {name} is not packed as its Content-Encoding says")
    if curl.getinfo(pycurl.RESPONSE_CODE):
        return Failure("overloaded", f"the connection to {name} broke during the reply", code="stream_cut")
    if code == pycurl.E_OPERATION_TIMEDOUT:
        return replace(_unreachable(name, "no answer in time"), kind="timeout")
    if code in _UNTRUSTED or code == pycurl.E_SSL_CONNECT_ERROR:
        return replace(_unreachable(name, message), waiting_helps=code not in _UNTRUSTED)
    if code == pycurl.E_COULDNT_CONNECT and (number := curl.getinfo(pycurl.OS_ERRNO)):
        return _unreachable(name, os.strerror(number))
    if code in (pycurl.E_COULDNT_CONNECT, pycurl.E_COULDNT_RESOLVE_PROXY):
        return bad_proxy(name)
    if code == pycurl.E_URL_MALFORMAT:
        return unfit(name)
    return Failure("overloaded", f"the connection to {name} broke: {_BREAKS.get(code, f'libcurl error {code}')}")


def unresolved(name: str, *, of_proxy: bool, in_time: bool) -> Failure:
    whose = "the proxy's" if of_proxy else "its"
    if in_time:
        return _unreachable(name, f"{whose} host name is not known")
    return replace(_unreachable(name, f"{whose} host name was not found in time"), kind="timeout")


def bad_proxy(name: str) -> Failure:
    return _unreachable(name, "the proxy's URL cannot be used; percent-encode any / or # in its password")


def unfit(name: str) -> Failure:
    return Failure("auth", f"a key, header or base_url of {name} holds characters that HTTP cannot carry")


def redacted(error: UpstreamError, provider: Provider, key: str) -> UpstreamError:
    message = error.failure.message
    for secret in (key, *provider.keys, *(value for _, value in provider.headers)):
        if len(secret) >= _SHORTEST_SECRET:
            message = message.replace(secret, "[redacted]")
    return UpstreamError(replace(error.failure, message=message))


def _unreachable(name: str, why: str) -> Failure:
    return Failure("overloaded", f"cannot connect to {name}: {why}", unreachable=True)
