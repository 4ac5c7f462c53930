"""What every dashboard has: variables, annotations and links to the others."""

from __future__ import annotations

import json

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard as model

from dashboards.links import link
from dashboards.panels import AGENT_LEGEND, DATASOURCE
from dashboards.promql import AGENT_LABELS, chosen, stored, total

_TAG = "tracegrade"
_WEB_URL = "http://127.0.0.1:9464"
_WINDOWS = ("5m", "15m", "1h", "6h", "1d", "7d")
_DEFAULT_WINDOW = "1h"


def frame(name: str, title: str, description: str) -> dashboard.Dashboard:
    others = dashboard.DashboardLink("Dashboards").type(model.DashboardLinkType.DASHBOARDS).tags([_TAG])
    invocations = "tracegrade_invocations_total"
    return (
        dashboard.Dashboard(f"tracegrade / {title}")
        .uid(f"tracegrade-{name}")
        .description(description)
        .tags([_TAG])
        .time("now-24h", "now")
        .refresh("1m")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(others.include_vars(True).keep_time(True))
        .link(link("Open tracegrade", "/").type(model.DashboardLinkType.LINK).icon("external link"))
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .with_variable(label_variable("service", invocations))
        .with_variable(label_variable("environment", f'{invocations}{{service=~"$service"}}'))
        .with_variable(label_variable("agent", f'{invocations}{{service=~"$service", environment=~"$environment"}}'))
        .with_variable(_window())
        .with_variable(_web_url())
        .annotation(_regressions())
        .annotation(_releases())
    )


def label_variable(label: str, series: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(label)
        .label(label.capitalize())
        .datasource(DATASOURCE)
        .query(f"label_values({series}, {label})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        .all_value(".*")
        .current(model.VariableOption(selected=True, text="All", value="$__all"))
    )


def as_json(builder: dashboard.Dashboard) -> str:
    board = builder.build()
    for number, panel in enumerate(board.panels or (), 1):
        panel.id_val = number
    plain = json.loads(json.dumps(board, cls=JSONEncoder), object_hook=_without_controls_menu)
    return json.dumps(plain, indent=2, sort_keys=True) + "\n"


def _without_controls_menu(settings: dict[str, object]) -> dict[str, object]:
    """Keep links and annotation switches visible. The SDK puts them in a menu, and has no option not to."""
    return {key: value for key, value in settings.items() if (key, value) != ("placement", "inControlsMenu")}


def _window() -> dashboard.CustomVariable:
    return (
        dashboard.CustomVariable("window")
        .label("Window")
        .description("Each point of a rate covers this long. Choose 5m for heavy traffic, and 1d for dozens a day.")
        .values(",".join(_WINDOWS))
        .options([model.VariableOption(each == _DEFAULT_WINDOW, each, each) for each in _WINDOWS])
        .current(model.VariableOption(True, _DEFAULT_WINDOW, _DEFAULT_WINDOW))
    )


def _web_url() -> dashboard.TextBoxVariable:
    return (
        dashboard.TextBoxVariable("tracegrade_url")
        .label("tracegrade URL")
        .description("The web port as your browser reaches it, with no slash at the end. Links start with it.")
        .default_value(_WEB_URL)
        .current(model.VariableOption(True, _WEB_URL, _WEB_URL))
    )


def _regressions() -> dashboard.AnnotationQuery:
    active = stored(chosen("regression_info"), f"{AGENT_LABELS}, evaluator, suspect")
    return _annotation("Regressions", "red", active, "{{evaluator}} regressed; suspect: {{suspect}}")


def _releases() -> dashboard.AnnotationQuery:
    series, by = chosen("release_invocations_total", 'version!="__overflow__"'), f"{AGENT_LABELS}, version"
    new = f"{total(series, by)} unless {total(f'last_over_time({series}[1d] offset 5m)', by)}"
    return _annotation("Releases", "blue", new, "Version {{version}} appeared")


def _annotation(name: str, colour: str, query: str, title: str) -> dashboard.AnnotationQuery:
    annotation = dashboard.AnnotationQuery().name(name).datasource(DATASOURCE).enable(True).icon_color(colour)
    return annotation.expr(query).step("1m").title_format(title).text_format(AGENT_LEGEND)
