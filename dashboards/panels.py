"""The kinds of panel that the dashboards use, in one style."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import TypeVar

from grafana_foundation_sdk.builders import common, dashboard, heatmap, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.heatmap import HeatmapColorMode
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

DATASOURCE = options.DataSourceRef(type_val="prometheus", uid="${datasource}")
AGENT_LEGEND = "{{service}} / {{environment}} / {{agent}}"
PERCENT = "percentunit"
DOLLARS = "currencyUSD"

_Panel = TypeVar("_Panel", timeseries.Panel, stat.Panel, table.Panel, heatmap.Panel)
_Setting = model.DynamicConfigValue
# Limits the cost of a graph, whose long windows are evaluated once for each point.
_MAX_POINTS = 300


@dataclass(frozen=True)
class Line:
    """One query of a graph."""

    query: str
    legend: str
    dashed: bool = False
    exemplars: bool = False


@dataclass(frozen=True)
class Column:
    """One query of a table."""

    title: str
    query: str
    unit: str = "short"


def graph(title: str, description: str, unit: str, *lines: Line, width: int = 12) -> timeseries.Panel:
    panel = (
        _described(timeseries.Panel(), title, description, width, 8)
        .unit(unit)
        .max_data_points(_MAX_POINTS)
        .line_width(2)
        .axis_soft_min(0)
        .legend(common.VizLegendOptions().show_legend(True).placement(options.LegendPlacement.BOTTOM))
        .tooltip(common.VizTooltipOptions().mode(options.TooltipDisplayMode.MULTI).sort(options.SortOrder.DESCENDING))
    )
    for name, line in zip(ascii_uppercase, lines, strict=False):
        panel.with_target(_query(name, line.query).range().legend_format(line.legend).exemplar(line.exemplars))
        if line.dashed:
            dashes = _Setting("custom.lineStyle", {"fill": "dash", "dash": [10, 10]})
            panel.override_by_query(name, [dashes, _Setting("custom.lineWidth", 1)])
    return panel


def figure(
    title: str, description: str, query: str, unit: str = "short", colours: Sequence[tuple[float | None, str]] = ()
) -> stat.Panel:
    """`colours` holds the value from which each colour applies, None for the first."""
    steps = [model.Threshold(value, colour) for value, colour in colours or [(None, "text")]]
    return (
        _described(stat.Panel(), title, description, 4, 4)
        .unit(unit)
        .graph_mode(options.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .thresholds(dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps))
        .with_target(_query("A", query).instant())
    )


def listing(
    title: str,
    description: str,
    labels: str,
    *columns: Column,
    width: int = 24,
    link: tuple[str, dashboard.DashboardLink] | None = None,
    descending: bool = True,
) -> table.Panel:
    """A row for each set of labels, sorted by the first column. `link` names the label that carries it."""
    panel = _described(table.Panel(), title, description, width, 8).filterable(True)
    titles = {}
    for name, column in zip(ascii_uppercase, columns, strict=False):
        panel.with_target(_query(name, column.query).instant().format(PromQueryFormat.TABLE))
        panel.override_by_name(column.title, [_Setting("unit", column.unit)])
        # Grafana tells value fields apart by their query only if there are several.
        titles[f"Value #{name}" if len(columns) > 1 else "Value"] = column.title
    if link:
        panel.override_by_name(link[0], [_Setting("links", [link[1].build()])])
    order = {name: index for index, name in enumerate([*labels.split(", "), *titles])}
    layout = {"excludeByName": {"Time": True}, "indexByName": order, "renameByName": titles}
    if len(columns) > 1:
        panel.with_transformation(model.DataTransformerConfig(id_val="merge", options={}))
    panel.with_transformation(model.DataTransformerConfig(id_val="organize", options=layout))
    return panel.sort_by([common.TableSortByFieldState().display_name(columns[0].title).desc(descending)])


def distribution(title: str, description: str, buckets: str, width: int = 12) -> heatmap.Panel:
    query = _query("A", f"sum by (le) (increase({buckets}[$__rate_interval]))")
    return (
        _described(heatmap.Panel(), title, description, width, 8)
        .max_data_points(60)
        .calculate(False)
        .color(heatmap.HeatmapColorOptions().mode(HeatmapColorMode.SCHEME).scheme("Blues").steps(64))
        .filter_values(heatmap.FilterValueRange().le(1e-9))
        .exemplars_color("rgba(255,0,255,0.7)")
        .with_target(query.range().format(PromQueryFormat.HEATMAP).legend_format("{{le}}").exemplar(True))
    )


def _described(panel: _Panel, title: str, description: str, width: int, height: int) -> _Panel:
    return panel.title(title).description(description).datasource(DATASOURCE).span(width).height(height)


def _query(name: str, expression: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().ref_id(name).datasource(DATASOURCE).expr(expression)
