"""Takes up a changed config without a restart."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import Callable
from operator import attrgetter
from pathlib import Path

from tracegrade.config import Config
from tracegrade.errors import InputError, describe_error
from tracegrade.grading.checks import model_files
from tracegrade.grading.plan import load_config
from tracegrade.metrics.registry import Metrics

log = logging.getLogger(__name__)

_POLL_SECONDS = 1
# The receiving process is built around these.
_NEED_A_RESTART = ("traces.grace_seconds", "traces.idle_seconds", "limits", "mask")


class Reloader:
    """Watches the file's content and its trained models, since Kubernetes swaps a link and sends no signal."""

    def __init__(self, path: Path | None, fixed: Config | None = None) -> None:
        """A `fixed` config stands in for a file."""
        self._path = path
        self._seen = self._content()
        self._asked = asyncio.Event()
        self.config = fixed or load_config(path)
        self._models_seen = _model_stamps(self.config)

    def ask(self) -> None:
        """Reload even if the file is as it was, as evalsets or evaluators' code may have changed."""
        self._asked.set()

    async def run(self, apply: Callable[[Config], None], metrics: Metrics) -> None:
        """`apply` raises InputError if it cannot use the config, and must then have changed nothing."""
        latest = self._seen
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._asked.wait(), _POLL_SECONDS)
            # It must read the same twice, or a file caught while it is written would pass for an empty one.
            earlier, latest = latest, await asyncio.to_thread(self._content)
            models = await asyncio.to_thread(_model_stamps, self.config)
            if self._asked.is_set() or (earlier == latest and (models != self._models_seen or latest != self._seen)):
                self._asked.clear()
                self._seen, self._models_seen = latest, models
                metrics.record_reload(await asyncio.to_thread(self._reload, apply))

    def _reload(self, apply: Callable[[Config], None]) -> bool:
        try:
            config = load_config(self._path)
            apply(config)
        except (Exception, SystemExit) as error:  # Loading runs users' code.
            cause = error if isinstance(error, InputError) else describe_error(error)
            log.error("the config was not reloaded, and the old one stays: %s", cause)
            return False
        if fixed := [key for key in _NEED_A_RESTART if attrgetter(key)(config) != attrgetter(key)(self.config)]:
            log.warning("a change to %s takes full effect only after a restart", ", ".join(fixed))
        self.config = config
        self._models_seen = {file: self._models_seen.get(file, stamp) for file, stamp in _model_stamps(config).items()}
        log.info("the config was reloaded")
        return True

    def _content(self) -> bytes | None:
        try:
            return self._path.read_bytes() if self._path else None
        except OSError:
            return None


def _model_stamps(config: Config) -> dict[Path, tuple[int, int] | None]:
    """Return each model file's time of change and size, or None for one that is missing."""
    stamps: dict[Path, tuple[int, int] | None] = dict.fromkeys(model_files(config))
    for file in stamps:
        with contextlib.suppress(OSError):
            status = file.stat()
            stamps[file] = status.st_mtime_ns, status.st_size
    return stamps
