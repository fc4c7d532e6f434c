"""How granian is started, by `serve` and by the benchmarks."""

_THREADS = 8


def arguments(host: str, port: int, workers: int, application: str = "memoryreview.wsgi") -> list[str]:
    """What follows `python -m`."""
    return [
        *("granian", f"{application}:application", "--interface", "wsgi", "--log-level", "error"),
        *("--host", host, "--port", str(port), "--workers", str(workers)),
        *("--blocking-threads", str(_THREADS), "--backpressure", "512", "--workers-kill-timeout", "3"),
    ]
