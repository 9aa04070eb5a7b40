"""Gives a sandbox its way out: a port that leads to the gateway, and the settings to use it."""

from proctor.gateway.egress import Egress
from proctor.gateway.proxy import Proxy
from proctor.sandboxes.sandbox import Sandbox
from proctor_supervisor.archive import Entry

_PROXY_VARIABLES = "HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"
_CERTIFICATE_VARIABLES = (
    *("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("PIP_CERT", "GIT_SSL_CAINFO"),
)
_QUIET_NPM = {
    "npm_config_audit": "false",
    "npm_config_fund": "false",
    "npm_config_update_notifier": "false",
    "npm_config_omit_lockfile_registry_resolved": "true",
    "npm_config_fetch_retry_mintimeout": "1000",  # an outage should show in seconds, not minutes
    "npm_config_fetch_retry_maxtimeout": "5000",
}


async def open_gateway(sandbox: Sandbox, egress: Egress) -> Proxy:
    proxy = Proxy(egress, loopback=sandbox.connect)
    port = await sandbox.listen(proxy.serve)
    variables = sandbox.environment
    variables |= dict.fromkeys(_PROXY_VARIABLES, f"http://127.0.0.1:{port}") | _QUIET_NPM
    # An allowed host on the machine's loopback, such as a local registry, needs the proxy too.
    direct = {"localhost", "127.0.0.1", "::1"} - {address.host for address in egress.allowed}
    variables |= dict.fromkeys(("NO_PROXY", "no_proxy"), ",".join(sorted(direct)))
    if egress.registry:
        variables["npm_config_registry"] = egress.registry
    if egress.certificates:
        folder = await sandbox.share("certificates", {"ca.pem": Entry(egress.certificates)})
        variables |= dict.fromkeys(_CERTIFICATE_VARIABLES, str(folder / "ca.pem"))
    return proxy
