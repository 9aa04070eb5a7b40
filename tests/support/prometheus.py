"""A real Prometheus server."""

import contextlib
import json
import subprocess
from urllib.parse import urlencode
from urllib.request import urlopen

from tests.support.command import eventually, need
from tests.support.web import free_port


@contextlib.contextmanager
def prometheus(folder, targets):
    """Yields a function that gives a query's one number. Like KEDA, it takes no result for 0."""

    def query(text):
        url = f"http://{address}/api/v1/query?{urlencode({'query': text})}"
        with urlopen(url, timeout=60) as answer:
            (series,) = json.load(answer)["data"]["result"] or [{"value": [0, 0]}]
        return float(series["value"][1])

    def has_scraped():
        with contextlib.suppress(OSError):
            return query("sum(up)") == len(targets)

    job = {"job_name": "proctor", "scrape_interval": "2s", "static_configs": [{"targets": targets}]}
    (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    address = f"127.0.0.1:{free_port()}"
    argv = [need("prometheus"), "--web.listen-address", address, "--log.level", "warn"]
    with subprocess.Popen(argv, cwd=folder) as server:
        try:
            eventually(has_scraped)
            yield query
        finally:
            server.terminate()
