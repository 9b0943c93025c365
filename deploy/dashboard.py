"""The Grafana dashboard: who waits and for how long, what jobs use, and whether the operator is healthy."""

from itertools import count
from typing import NamedTuple

from spark_kueue.models.base import Object
from spark_kueue.models.usage import GIB

_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
_GRID_WIDTH = 24
_OPERATOR = 'job="$job"'
_JOBS = f'{_OPERATOR},namespace=~"$namespace",queue=~"$queue"'


class _Panel(NamedTuple):
    title: str
    unit: str
    queries: dict[str, str]  # From legend to PromQL.
    type: str = "timeseries"


def _resources(phase: str) -> str:
    return f'spark_kueue_resources{{{_JOBS},phase="{phase}"}}'


def _total(title: str, query: str, unit: str = "short") -> _Panel:
    return _Panel(title, unit, {title: f"{query} or vector(0)"}, "stat")


def _rate(name: str, selector: str, by: str) -> str:
    return f"sum by ({by}) (rate(spark_kueue_{name}{{{selector}}}[$__rate_interval]))"


def _percentiles(name: str, selector: str) -> dict[str, str]:
    buckets = _rate(f"{name}_bucket", selector, "le")
    return {f"p{share}": f"histogram_quantile({share / 100}, {buckets})" for share in (50, 95)}


def _by_queue(name: str) -> dict[str, str]:
    return {"{{namespace}}/{{queue}}": _rate(f"{name}_seconds_total", _JOBS, "namespace, queue")}


def _hours(name: str, unit: int = 1) -> str:
    """Returns the growth of a counter of usage over the dashboard's time range."""
    return f"sum(increase(spark_kueue_{name}_seconds_total{{{_JOBS}}}[$__range])) / {3600 * unit}"


_LINES: list[str | list[_Panel]] = [
    "Jobs",
    [
        _total("Waiting", f"sum({_resources('Submitted')})"),
        _total("Starting", f"sum({_resources('Admitted')})"),
        _total("Running", f"sum({_resources('Running')})"),
        _total("Suspended", f"sum({_resources('Suspended')})"),
    ],
    [
        _Panel(
            "Waiting, by queue",
            "short",
            {"{{namespace}}/{{queue}}": f"sum by (namespace, queue) ({_resources('Submitted')})"},
        ),
        _Panel("Wait for admission", "s", _percentiles("admission_wait_seconds", _JOBS)),
        _Panel("From admission to running", "s", _percentiles("start_latency_seconds", _JOBS)),
    ],
    [
        _Panel(
            "Executors and workers",
            "short",
            {"{{state}}": f"sum by (state) (spark_kueue_executors{{{_JOBS}}})"},
        ),
        _Panel(
            "Outcomes per minute", "short", {"{{phase}}": f"60 * {_rate('finished_total', _JOBS, 'phase')}"}
        ),
        _Panel(
            "Evictions per minute",
            "short",
            {"{{reason}}": f"60 * {_rate('evictions_total', _JOBS, 'reason')}"},
        ),
    ],
    "Usage",
    [
        _total("CPU-hours", _hours("used_cpu")),
        _total("GiB-hours", _hours("used_memory_byte", GIB)),
        _total("GPU-hours", _hours("used_gpu")),
        _total("Idle CPU-hours", _hours("idle_cpu")),
        _total("Idle GPU-hours", _hours("idle_gpu")),
        _total("Hours waited", _hours("waited")),
    ],
    [
        _Panel("CPUs in use", "short", _by_queue("used_cpu")),
        _Panel("Memory in use", "bytes", _by_queue("used_memory_byte")),
        _Panel("GPUs in use", "short", _by_queue("used_gpu")),
        _Panel("CPUs of quota with no pod", "short", _by_queue("idle_cpu")),
    ],
    "Operator",
    [
        _total("Leaders", f"sum(spark_kueue_leader{{{_OPERATOR}}})"),
        _total("Kinds not watched", f"count(spark_kueue_watch_healthy{{{_OPERATOR}}} == 0)"),
        _total("Work queue", f"sum(spark_kueue_workqueue_depth{{{_OPERATOR}}})"),
        _total("Cached objects", f"sum(spark_kueue_cached_objects{{{_OPERATOR}}})"),
    ],
    [
        _Panel("Passes", "ops", {"{{outcome}}": _rate("reconciles_total", _OPERATOR, "outcome")}),
        _Panel("Wait for a worker", "s", _percentiles("workqueue_delay_seconds", _OPERATOR)),
        _Panel("Duration of a pass", "s", _percentiles("reconcile_seconds", _OPERATOR)),
    ],
    [
        _Panel("API requests", "reqps", {"{{code}}": _rate("api_requests_total", _OPERATOR, "code")}),
        _Panel("API latency", "s", _percentiles("api_request_seconds", _OPERATOR)),
        _Panel(
            "CPU",
            "percentunit",
            {"{{instance}}": f"rate(process_cpu_seconds_total{{{_OPERATOR}}}[$__rate_interval])"},
        ),
        _Panel("Memory", "bytes", {"{{instance}}": f"process_resident_memory_bytes{{{_OPERATOR}}}"}),
    ],
]


def dashboard() -> Object:
    everything = {
        "multi": True,
        "includeAll": True,
        "allValue": ".*",
        "current": {"text": "All", "value": "$__all"},
    }
    variables = [
        {"name": "datasource", "type": "datasource", "query": "prometheus"},
        _variable("job", "spark_kueue_leader"),
        _variable("namespace", f"spark_kueue_resources{{{_OPERATOR}}}") | everything,
        _variable("queue", f'spark_kueue_resources{{{_OPERATOR},namespace=~"$namespace"}}') | everything,
    ]
    return {
        "uid": "spark-kueue",
        "title": "Spark on Kueue",
        "schemaVersion": 39,
        "refresh": "30s",
        "time": {"from": "now-3h", "to": "now"},
        "templating": {"list": variables},
        "panels": _laid_out(),
    }


def _variable(label: str, series: str) -> Object:
    query = f"label_values({series}, {label})"
    # 2 is "when the time range changes".
    return {"name": label, "type": "query", "datasource": _SOURCE, "query": query, "refresh": 2}


def _laid_out() -> list[Object]:
    panels: list[Object] = []
    ids, top = count(1), 0
    for line in _LINES:
        if isinstance(line, str):
            shown, height = [{"type": "row", "title": line}], 1
        else:
            shown, height = [_shown(panel) for panel in line], 3 if line[0].type == "stat" else 8
        width = _GRID_WIDTH // len(shown)
        for column, panel in enumerate(shown):
            place = {"x": column * width, "y": top, "w": width, "h": height}
            panels.append({"id": next(ids), **panel, "gridPos": place})
        top += height
    return panels


def _shown(panel: _Panel) -> Object:
    return {
        "type": panel.type,
        "title": panel.title,
        "datasource": _SOURCE,
        "fieldConfig": {"defaults": {"unit": panel.unit, "min": 0, "color": {"mode": "palette-classic"}}},
        "targets": [
            {"refId": chr(ord("A") + number), "expr": query, "legendFormat": legend}
            for number, (legend, query) in enumerate(panel.queries.items())
        ],
    }
