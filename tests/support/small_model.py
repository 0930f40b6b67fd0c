"""The real model that tests use. It is downloaded and converted once, under HF_HOME."""

from chatmd_jupyter.providers.local.fetching import gguf_file

REPO = "HuggingFaceTB/SmolLM2-135M-Instruct"


def small_gguf():
    return gguf_file(REPO, lambda status, progress: None)
