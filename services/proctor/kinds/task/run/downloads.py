"""Finds the downloads that failed while a command ran."""

import re

from proctor.gateway.outages import find_server_errors
from proctor.gateway.proxy import Proxy
from proctor.programs import npm

# The gateway cannot see statuses inside TLS, nor a program that ignores it. So the output is read
# too. These are the words of apt, curl, wget, pip, uv, npm, git, conda, cargo, Go and Java.
_MESSAGE = re.compile(
    r"Failed to (?:fetch|download)(?=:? \W?(?:https?:|[\w.-]+==))|error sending request for url|"
    r"^curl: \((?:5|6|18|22|28|35|56|60)\)|unable to resolve host address|ERROR (?:429|5\d\d):|"
    r"Could not fetch URL|too many \d+ error responses|from versions: none|"
    r"pip\._vendor\.urllib3\.exceptions\.(?:\w+Timeout|Protocol|SSL|MaxRetry|Proxy)Error|"
    r"HTTP error (?:429|5\d\d) while getting|"
    r"^error: incomplete-download|Could not install packages due to an OSError(?=.*Connection)|"
    rf"^npm (?:error|ERR!) code (?:{npm.NETWORK_CODES}|EAI_AGAIN|ENOTFOUND)|"
    r"fatal: unable to access|CondaHTTPError|failed to download from|proxyconnect tcp|"
    r"Temporary failure (?:resolving|in name resolution)|Could not resolve host|"
    r"UnknownHostException"
)
_LOCAL = re.compile(r"localhost|127\.0\.0\.1|0\.0\.0\.0")
# What pytest prints about the agent's program is not about the verifier's downloads.
_TEST_SESSION = re.compile(
    r"^=+ test session starts =+$.*?(?:^=+ [^\n]* in [\d.]+s[^\n]*=+$|\Z)", re.M | re.S
)
_MAX_LINE = 2000


async def failed_hosts(proxy: Proxy) -> set[str]:
    return proxy.unreachable | proxy.refused | proxy.failing | await find_server_errors(proxy)


async def failures(proxy: Proxy, output: str) -> set[str]:
    return await failed_hosts(proxy) | failure_messages(output)


def failure_messages(output: str) -> set[str]:
    lines = (line[:_MAX_LINE] for line in _TEST_SESSION.sub("", output).splitlines())
    found = (_MESSAGE.search(line) for line in lines if not _LOCAL.search(line))
    return {f'"{match[0]}"' for match in found if match}
