"""Who may ask what over HTTP."""

import hmac
import re
from ipaddress import ip_address

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from forewarn.errors import InputError
from forewarnd.config import Http
from forewarnd.connections import split_address

_OPEN_PATHS = ("/healthz", "/readyz", "/metrics")


def guard(settings: Http) -> Middleware:
    is_private = _is_loopback(split_address(settings.listen)[0])

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        # A page on the web can make a browser ask loopback under the page's own name.
        is_local = is_private and _is_loopback(re.sub(r":\d+$", "", request.host))
        if request.method in ("GET", "HEAD") and (is_local or request.path in _OPEN_PATHS):
            return await handler(request)
        if not settings.token:
            return web.json_response({"error": "this needs a token, and `http.token` is not set"}, status=403)
        try:
            wanted = settings.token.reveal().encode()
        except InputError:
            return web.json_response({"error": "`http.token` cannot be read"}, status=503)
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer" and hmac.compare_digest(given.encode(errors="surrogateescape"), wanted):
            return await handler(request)
        refusal = {"error": "this needs the header `Authorization: Bearer TOKEN`"}
        return web.json_response(refusal, status=401, headers={"WWW-Authenticate": "Bearer"})

    return check


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
