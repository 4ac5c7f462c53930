import json
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile

from packaging.requirements import Requirement

from tests.support.deployment import DEPLOY, ROOT, instructions, parsed
from tests.support.service import Service


def test_the_image_serves_from_its_volume_on_the_exposed_ports_and_not_as_root():
    [command] = [line[4:] for line in (DEPLOY / "Dockerfile").read_text().splitlines() if line.startswith("CMD ")]
    options = parsed(json.loads(command), {})
    assert options["host"] == "0.0.0.0"
    assert options["store_url"].startswith(f"sqlite:///{instructions('VOLUME')[0][0]}/")
    assert instructions("EXPOSE") == [[str(options[f"{name}_port"]) for name in ("grpc", "http", "web")]]
    assert int(instructions("USER")[-1][0].split(":")[0]) > 0


def test_re2_is_pinned_to_a_release_with_wheels_for_macos_13_and_14():
    dependencies = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    [limit] = [each for each in dependencies if each.name == "google-re2" and each.marker]
    [pin] = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if line.startswith("google-re2==")]
    assert limit.marker.evaluate({"sys_platform": "darwin"})
    assert pin.partition("==")[2] in limit.specifier


def test_what_the_image_copies_builds_a_wheel_with_pages_and_migrations(tmp_path):
    admitted = (ROOT / ".dockerignore").read_text().splitlines()
    for source in [word for words in instructions("COPY") if "--from" not in words[0] for word in words[:-1]]:
        assert f"!{source}" in admitted
        (tmp_path / source).parent.mkdir(exist_ok=True)
        if (ROOT / source).is_dir():
            shutil.copytree(ROOT / source, tmp_path / source, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / source, tmp_path / source)
    subprocess.run([sys.executable, "-m", "hatchling", "build", "--target=wheel"], cwd=tmp_path, check=True)

    [wheel] = (tmp_path / "dist").iterdir()
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    folders = (tmp_path / "collector", tmp_path / "evaluators")
    assert held == {str(path.relative_to(top)) for top in folders for path in top.glob("*/**/*") if path.is_file()}
    for part in ("/templates/base.html", "/static/style.css", "/migrations/versions/v0001", "_evals/py.typed"):
        assert any(part in name for name in held)


def test_the_health_check_passes_only_while_the_service_is_ready(tmp_path):
    def check(port):
        env = {**os.environ, "TRACEGRADE_WEB_PORT": str(port)}
        return subprocess.run([sys.executable, DEPLOY / "healthcheck.py"], env=env, capture_output=True).returncode

    with Service(tmp_path) as service:
        assert check(service.web_port) == 0
    assert check(service.web_port) == 1
