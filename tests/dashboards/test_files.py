import json
import re
from itertools import combinations
from pathlib import Path

import pytest
import yaml

from dashboards import files

ROOT = Path(__file__).parents[2]
FILES = files()


def test_the_committed_dashboards_match_their_generator():
    committed = {path.name: path.read_text() for path in (ROOT / "dashboards").glob("*.json")}
    assert committed == FILES, "run `make dashboards`"


@pytest.mark.parametrize("name", FILES)
def test_every_variable_in_use_is_defined(name):
    defined = {variable["name"] for variable in json.loads(FILES[name])["templating"]["list"]}
    assert (
        set(re.findall(r"\$\{?([a-z]\w*)", FILES[name])) == defined >= {"datasource", "service", "environment", "agent"}
    )


@pytest.mark.parametrize("name", FILES)
def test_panels_are_described_and_fit_the_grid_without_overlap(name):
    panels = json.loads(FILES[name])["panels"]
    assert all(panel["description"] for panel in panels if panel["type"] != "row")
    places = [panel["gridPos"] for panel in panels]
    cells = [{(p["x"] + x, p["y"] + y) for x in range(p["w"]) for y in range(p["h"])} for p in places]
    assert all(place["x"] + place["w"] <= 24 for place in places)
    assert not any(one & other for one, other in combinations(cells, 2))


@pytest.mark.parametrize("name", FILES)
def test_gauges_of_the_shared_store_are_not_added_up_over_replicas(name):
    readers = re.findall(r"(\w*)(?: by \([^)]*\) )?\(?tracegrade_(?:regression|baseline|backlog)", FILES[name])
    assert set(readers) == {"max"}


def test_the_data_source_links_exemplars_and_knows_the_scrape_interval():
    [source] = yaml.safe_load((ROOT / "deploy/grafana/datasources/tracegrade.yml").read_text())["datasources"]
    scraping = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yml").read_text())
    assert source["jsonData"]["timeInterval"] == scraping["global"]["scrape_interval"]
    assert [each["name"] for each in source["jsonData"]["exemplarTraceIdDestinations"]] == ["trace_id"]
