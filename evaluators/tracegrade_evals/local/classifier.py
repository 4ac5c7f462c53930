"""A Hugging Face sequence classifier on the CPU, loaded once in each process."""

from __future__ import annotations

import os
import threading
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from tracegrade_evals.local.positions import project_positions_once

_MOST_TOKENS = 512
# PyTorch's thread count belongs to the process, and a tokenizer cannot be shared between threads.
_ONE_AT_A_TIME = threading.Lock()


class ModelError(RuntimeError):
    """The model cannot be loaded, or does not suit its job."""


class Classifier:
    """Gives the probability of each of a model's labels, which are in lower case."""

    def __init__(self, name: str) -> None:
        try:
            self._torch = import_module("torch")
            transformers = import_module("transformers")
        except ImportError as error:
            raise ModelError(f"local models need the local extra: pip install 'tracegrade[local]' ({error})") from error
        self._model, self._tokenizer = _read(transformers, name)
        project_positions_once(self._model.requires_grad_(False))
        config = self._model.config
        self.labels: tuple[str, ...] = tuple(config.id2label[index].lower() for index in range(config.num_labels))
        self.independent_labels: bool = config.problem_type == "multi_label_classification" or config.num_labels == 1
        self.entailment_label = next((label for label in self.labels if label.startswith("entail")), None)
        self.contradiction_label = next((label for label in self.labels if label.startswith("contradict")), None)
        self._most_tokens = min(_MOST_TOKENS, self._tokenizer.model_max_length)

    def classify(self, texts: Sequence[str], threads: int) -> dict[str, float]:
        """Classify one text, or a premise and a hypothesis. What exceeds the model's window is cut off."""
        with _ONE_AT_A_TIME, self._torch.inference_mode():
            self._torch.set_num_threads(threads)
            # No batches: on a CPU, padding costs more than they save.
            tokens = self._tokenizer(
                *map(self._plain, texts),
                truncation=True,
                max_length=self._most_tokens,
                return_tensors="pt",
            )
            logits = self._model(**tokens).logits[0]
            shares = logits.sigmoid() if self.independent_labels else logits.softmax(0)
        return dict(zip(self.labels, shares.tolist(), strict=True))

    def _plain(self, text: str) -> str:
        """Text must not pass for the model's own separators, and a tokenizer refuses lone surrogates."""
        for token in self._tokenizer.all_special_tokens:
            text = text.replace(token, " ")
        return text.encode(errors="replace").decode()


def load_classifier(name: str) -> Classifier:
    """Return the model with that hub name, or in that folder. A failure is not remembered."""
    with _ONE_AT_A_TIME:
        return _loaded(name)


_loaded = cache(Classifier)


def _read(transformers: Any, name: str) -> tuple[Any, Any]:
    source = name
    if name.startswith(("/", ".", "~")):
        source = str(Path(name).expanduser())
        if not Path(source).is_dir():
            raise ModelError(f"cannot load the model {name}: there is no such folder")
    transformers.logging.disable_progress_bar()
    # Given a model without safetensors, transformers would ask the hub to open a pull request, and load from that.
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
    try:
        # Pickled weights and a repository's own code could each run anything.
        model, report = transformers.AutoModelForSequenceClassification.from_pretrained(
            source, use_safetensors=True, trust_remote_code=False, dtype="float32", output_loading_info=True
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    except Exception as error:  # The hub, safetensors and tokenizers share no base class.
        cause = " ".join(str(error).split())[:300]
        raise ModelError(
            f"cannot load the model {name}, which must be a hub name or a folder with safetensors weights: {cause}"
        ) from error
    if report["missing_keys"]:
        raise ModelError(f"the model {name} is not a trained text classifier: its scores would be random")
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise ModelError(f"cannot load the model {name}: its tokenizer files are missing")
    return model.eval(), tokenizer
