"""index.html: one file with its styles, scripts and data inside, that loads nothing else."""

import base64
import hashlib
import math
from collections import Counter
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup, escape

from blasmatrix.report import speed
from blasmatrix.report.grid import queues_of
from blasmatrix.report.page.chart_data import chart_data
from blasmatrix.report.page.failure_data import NAME_LENGTH, failure_data, short_id
from blasmatrix.report.page.gaps import find_gaps
from blasmatrix.report.summary import LISTS, Summary, fitted
from blasmatrix.report.vendors import Vendors
from blasmatrix.results.text import listed, one_line, plural

BUDGET = 4_500_000
# The templates in `sections`, in the page's order. One that has nothing to show renders nothing.
SECTIONS = (
    "failures",
    "problems",
    "grid",
    "not-run",
    "skipped",
    "routines",
    "changes",
    "kernels",
    "speed",
    "accuracy",
    "behaviour",
    "runs",
    "cells",
)
_SCRIPTS = ("theme.js", "dom.js", "address.js", "search.js", "failure.js", "causes.js")
_CHART_SCRIPTS = ("chart.umd.min.js", "charts.js")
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
    environment.filters.update(
        listed=listed, plural=plural, duration=speed.duration, number="{:,}".format, id=short_id
    )
    environment.globals.update(
        address=_address,
        confidence=speed.CONFIDENCE,
        gaps=find_gaps(summary),
        lists=LISTS,
        queues=queues_of(summary.rows),
        sections=SECTIONS,
        slower_limits=speed.slower_limits(summary.results),
        style=(_HERE / "style.css").read_text("utf-8"),
        summary=summary,
    )
    return fitted(partial(_render, environment.get_template("index.html.j2"), summary), BUDGET)


def _shown(value: object) -> object:
    """A value as the template shows it: text is cut to a line. The script has whole messages."""
    return one_line(value, NAME_LENGTH) if type(value) is str else value


def _address(**view: str) -> Markup:
    """A link to a view of the page, as `address.js` reads it."""
    values = {key: one_line(value, NAME_LENGTH) for key, value in view.items()}
    return escape(f"#{urlencode(values)}")


def _render(template: jinja2.Template, summary: Summary, scale: float) -> str:
    def allowed(limit: int) -> int:
        return math.ceil(limit * scale)

    charts = chart_data(summary, allowed)
    names = _SCRIPTS + _CHART_SCRIPTS if any(charts.values()) else _SCRIPTS
    scripts = [(_HERE / "scripts" / name).read_text("utf-8") for name in names]
    digests = (base64.b64encode(hashlib.sha256(s.encode()).digest()).decode() for s in scripts)
    vendors = summary.vendors
    return template.render(
        allowed=allowed,
        data={**failure_data(summary, allowed), **charts},
        families=sorted(vendors.routines, key=lambda family: not vendors.failed(family)),
        backends=_backend_columns(vendors, allowed(_HEAT_MAP_CHIPS)),
        scripts=scripts,
        script_hashes=" ".join(f"'sha256-{digest}'" for digest in digests),
    )


def _backend_columns(vendors: Vendors, chips: int) -> list[str]:
    """As many backends as fit, those with the most failures first."""
    sizes: Counter[str] = Counter()
    failed: Counter[str] = Counter()
    for row in vendors.routines.values():
        for backend, routines in row.items():
            sizes[backend] += len(routines)
            failed[backend] += sum(routine.failed for routine in routines)
    columns = []
    for backend in sorted(vendors.backends, key=lambda name: -failed[name]):
        if (chips := chips - max(sizes[backend], len(vendors.routines))) >= 0:
            columns.append(backend)
    return columns
