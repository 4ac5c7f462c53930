"""A Hugging Face sequence classifier on the CPU, loaded once per process, and the base of the evaluators using one."""

from __future__ import annotations

import os
import threading
from collections.abc import Sequence
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import Field

from tracegrade_evals.evaluator import Evaluator

_MAX_TOKENS = 512
# Serialises loading and inference: PyTorch's thread count belongs to the process,
# and a tokenizer cannot be shared between threads.
_MODEL_LOCK = threading.Lock()


class ModelError(RuntimeError):
    """The model cannot be loaded, or does not suit its job."""


class Classifier:
    """Gives the probability of each of a model's labels, which are in lower case."""

    def __init__(self, name: str) -> None:
        try:
            self._torch = import_module("torch")
            transformers = import_module("transformers")
        except ImportError as error:
            raise ModelError(f"local models need the local extra: pip install torch transformers ({error})") from error
        self._model, self._tokenizer = _load_model(transformers, name)
        config = self._model.config
        self.labels: tuple[str, ...] = tuple(config.id2label[index].lower() for index in range(config.num_labels))
        self.independent_labels: bool = config.problem_type == "multi_label_classification" or config.num_labels == 1
        self.entailment_label = next((label for label in self.labels if label.startswith("entail")), None)
        self.contradiction_label = next((label for label in self.labels if label.startswith("contradict")), None)
        self._max_tokens = min(_MAX_TOKENS, self._tokenizer.model_max_length)

    def classify(self, texts: Sequence[str], threads: int) -> dict[str, float]:
        """Classify one text, or a premise and a hypothesis. What exceeds the model's window is cut off."""
        with _MODEL_LOCK, self._torch.inference_mode():
            self._torch.set_num_threads(threads)
            # No batches: on a CPU, padding costs more than they save.
            tokens = self._tokenizer(
                *map(self._plain, texts),
                truncation=True,
                max_length=self._max_tokens,
                return_tensors="pt",
            )
            logits = self._model(**tokens).logits[0]
            probabilities = logits.sigmoid() if self.independent_labels else logits.softmax(0)
        return dict(zip(self.labels, probabilities.tolist(), strict=True))

    def _plain(self, text: str) -> str:
        """Remove the model's special tokens from the text, and replace lone surrogates, which a tokenizer refuses."""
        for token in self._tokenizer.all_special_tokens:
            text = text.replace(token, " ")
        return text.encode(errors="replace").decode()


def load_classifier(name: str) -> Classifier:
    """Return the model with that hub name, or in that folder. A failure is not remembered."""
    with _MODEL_LOCK:
        return _loaded(name)


_loaded = cache(Classifier)


def _load_model(transformers: Any, name: str) -> tuple[Any, Any]:
    source = name
    if name.startswith(("/", ".", "~")):
        source = str(Path(name).expanduser())
        if not Path(source).is_dir():
            raise ModelError(f"cannot load the model {name}: there is no such folder")
    transformers.logging.disable_progress_bar()
    # Stop transformers from asking the hub to convert a model without safetensors, and loading from that pull request.
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
    try:
        # Refuse pickled weights and a repository's own code, since either could run anything.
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


class ModelEvaluator(Evaluator):
    """Runs a model on the CPU. It is loaded for the first invocation, not when the evaluator is made."""

    uses_tool_settings = False
    slow = True

    threads: int = Field(default=1, ge=1, le=256)
    """How many CPU threads the model uses."""

    @cached_property
    def fingerprint(self) -> str:
        """Leaves out `threads`, so that more cores do not start a new baseline."""
        return super().fingerprint if self.threads == 1 else self.model_copy(update={"threads": 1}).fingerprint
