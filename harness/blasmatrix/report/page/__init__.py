"""index.html: one file with its styles, scripts and data inside, that loads nothing else."""

import base64
import hashlib
import math
from collections import Counter
from functools import partial
from pathlib import Path

import jinja2

from blasmatrix.report.grid import queues_of
from blasmatrix.report.page.data import page_data
from blasmatrix.report.speed import duration
from blasmatrix.report.summary import LISTS, Summary, fitted
from blasmatrix.results.text import listed, one_line, plural

BUDGET = 4_500_000
_HERE = Path(__file__).parent
_HEAT_MAP_CHIPS = 8000


def render(summary: Summary) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
    )
    environment.filters.update(listed=listed, plural=plural, duration=duration)
    return fitted(partial(_render, environment.get_template("index.html.j2"), summary), BUDGET)


def _shown(value: object) -> object:
    """A value as the template shows it: text is cut to a line. The script has whole messages."""
    return one_line(value, 600) if type(value) is str else value


def _render(template: jinja2.Template, summary: Summary, scale: float) -> str:
    def allowed(limit: int) -> int:
        return math.ceil(limit * scale)

    data = page_data(summary, allowed)
    names = ["dom.js", "failures.js"]
    if data["accuracy"] or data["speeds"]:
        names += ["chart.umd.min.js", "charts.js"]
    scripts = [(_HERE / name).read_text("utf-8") for name in names]
    digests = (base64.b64encode(hashlib.sha256(s.encode()).digest()).decode() for s in scripts)
    families = list(summary.vendors.routines)[: allowed(300)]
    return template.render(
        summary=summary,
        allowed=allowed,
        data=data,
        lists=LISTS,
        queues=queues_of(summary.rows),
        families=families,
        backends=_heat_map_columns(summary, allowed(_HEAT_MAP_CHIPS)),
        style=(_HERE / "style.css").read_text("utf-8"),
        scripts=scripts,
        script_hashes=" ".join(f"'sha256-{digest}'" for digest in digests),
    )


def _heat_map_columns(summary: Summary, chips: int) -> list[str]:
    """As many backends as fit, those with the most failures first."""
    sizes: Counter[str] = Counter()
    failed: Counter[str] = Counter()
    for row in summary.vendors.routines.values():
        for backend, routines in row.items():
            sizes[backend] += len(routines)
            failed[backend] += sum(routine.failed for routine in routines)
    columns = []
    for backend in sorted(summary.vendors.backends, key=lambda name: -failed[name]):
        if (chips := chips - max(sizes[backend], len(summary.vendors.routines))) >= 0:
            columns.append(backend)
    return sorted(columns)
