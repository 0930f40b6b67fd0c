"""Convert a SmolLM2 model from safetensors to an 8-bit GGUF file, with NumPy and no PyTorch."""

import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

DESCRIPTIONS = ("config.json", "tokenizer.json", "tokenizer_config.json")
WEIGHTS = "model.safetensors"

_Q8 = gguf.GGMLQuantizationType.Q8_0


def can_convert(files: Mapping[str, Path]) -> bool:
    """A tokenizer that llama.cpp splits in another way would convert without complaint, and then talk nonsense."""
    config, tokenizer, details = (_read(files[name]) for name in DESCRIPTIONS)
    splitters = [step.get("type") for step in (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])]
    is_llama = config.get("model_type") == "llama" and not config.get("rope_scaling")
    return is_llama and splitters == ["Digits", "ByteLevel"] and isinstance(details.get("chat_template"), str)


def convert(files: Mapping[str, Path], target: Path, name: str, report: Callable[[float], None]) -> None:
    config, tokenizer, details = (_read(files[name]) for name in DESCRIPTIONS)
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_name(name)
    _describe_model(writer, config)
    _describe_tokenizer(writer, config, tokenizer)
    writer.add_chat_template(details["chat_template"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj.weight": config["num_attention_heads"], "k_proj.weight": config["num_key_value_heads"]}
    for done, original, weights in _tensors(files[WEIGHTS]):
        renamed = names.get_name(original, try_suffixes=(".weight", ".bias"))
        if renamed is None:
            continue
        if count := heads.get(original.rpartition("self_attn.")[2]):
            # Hugging Face keeps the two halves of each rotary pair apart, and llama.cpp side by side.
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        if weights.ndim == 2:
            writer.add_tensor(renamed, gguf.quantize(weights, _Q8), raw_dtype=_Q8)
        else:
            writer.add_tensor(renamed, weights)
        report(done)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _describe_model(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _describe_tokenizer(writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    added = {token["id"]: token["content"] for token in tokenizer["added_tokens"]}
    words = {number: word for word, number in tokenizer["model"]["vocab"].items()} | added
    numbers = range(config["vocab_size"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([words.get(number, f"[PAD{number}]") for number in numbers])
    writer.add_token_types([gguf.TokenType.CONTROL if n in added else gguf.TokenType.NORMAL for n in numbers])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _tensors(path: Path) -> Iterator[tuple[float, str, NDArray[np.float32]]]:
    """Each tensor, with the share of the file that is then done. NumPy has no bfloat16, so the format is read here."""
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        index = json.loads(file.read(length))
        index.pop("__metadata__", None)
        for number, (name, entry) in enumerate(index.items(), 1):
            start, end = entry["data_offsets"]
            file.seek(8 + length + start)
            data = file.read(end - start)
            if entry["dtype"] == "BF16":
                weights = (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32)
            else:
                weights = np.frombuffer(data, {"F16": "<f2", "F32": "<f4"}[entry["dtype"]]).astype(np.float32)
            yield number / len(index), name, weights.reshape(entry["shape"])


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())
