"""How close a rationale is to the expected meaning, by sentence embedding. It never enters a score."""

from functools import cache, lru_cache
from typing import Any

import numpy as np

from eneros_sim.arrays import Floats
from eneros_sim.errors import InputError
from eneros_sim.extras import require

# The ONNX export of sentence-transformers/all-MiniLM-L6-v2. The threshold holds for these weights only.
MODEL = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
THRESHOLD = 0.25

_MOST_TOKENS = 256
_MOST_CHARACTERS = 10_000


def similarity(rationale: str, expected_meaning: str) -> float:
    """The cosine of the two embeddings, -1..1, and 0 for empty text. From THRESHOLD up they share a subject."""
    if not rationale.strip() or not expected_meaning.strip():
        return 0.0
    return float(_embedding(rationale[:_MOST_CHARACTERS]) @ _embedding(expected_meaning[:_MOST_CHARACTERS]))


@cache
def load_model() -> tuple[Any, Any]:
    """The tokenizer and the network, downloaded on first use. Call it before a run to fail early."""
    require("meaning", "huggingface_hub", "onnxruntime", "tokenizers")
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer, Truncation

    try:
        vocabulary = hf_hub_download(MODEL, "tokenizer.json", revision=REVISION)
        weights = hf_hub_download(MODEL, "onnx/model.onnx", revision=REVISION)
    except OSError as error:
        raise InputError(
            f"cannot fetch {MODEL} from Hugging Face ({type(error).__name__}); "
            "go online once, or set HF_HOME to a cache that holds it"
        ) from error
    tokenizer = Tokenizer.from_file(vocabulary)
    tokenizer.padding, tokenizer.truncation = None, Truncation(_MOST_TOKENS)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # A run's workers already fill the cores.
    return tokenizer.compile(), onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])


@lru_cache(maxsize=256)
def _embedding(text: str) -> Floats:
    """The mean of the token vectors, at unit length."""
    tokenizer, network = load_model()
    # A model's reply can hold half a surrogate pair, which the tokenizer refuses.
    ids = np.array([tokenizer.encode(text.encode(errors="replace").decode()).ids], dtype=np.int64)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    mean: Floats = network.run(None, inputs)[0][0].mean(axis=0, dtype=np.float64)
    return mean / float(np.linalg.norm(mean))
