"""Downloads a dense Granite 4 model from Hugging Face and writes it as GGUF, weights unchanged.

usage: to_gguf.py MODEL DOWNLOADS OUTPUT
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

Json = dict[str, Any]
# NumPy has no bfloat16, so its bits are carried as integers.
Bfloat16 = NDArray[np.uint16]


def add_settings(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["shared_intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_attention_scale(config["attention_multiplier"])
    writer.add_embedding_scale(config["embedding_multiplier"])
    writer.add_residual_scale(config["residual_multiplier"])
    writer.add_logit_scale(config["logits_scaling"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def add_tokenizer(writer: gguf.GGUFWriter, tokenizer: Json) -> None:
    vocabulary = tokenizer["model"]["vocab"]
    by_id = {number: (text, gguf.TokenType.NORMAL) for text, number in vocabulary.items()}
    for token in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
        by_id[token["id"]] = (token["content"], kind)
    tokens = [by_id[number] for number in range(len(by_id))]
    writer.add_tokenizer_model("gpt2")
    # llama.cpp's name for the pattern that this tokenizer splits words by.
    writer.add_tokenizer_pre("dbrx")
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    writer.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])
    writer.add_add_bos_token(False)


def read_safetensors(path: Path) -> Iterator[tuple[str, Bfloat16]]:
    data = memoryview(path.read_bytes())
    header_end = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(bytes(data[8:header_end]))
    header.pop("__metadata__", None)
    for name, tensor in header.items():
        if tensor["dtype"] != "BF16":
            sys.exit(f"{name} is {tensor['dtype']}: only BF16 weights can be converted")
        start, end = tensor["data_offsets"]
        bits = np.frombuffer(data[header_end + start : header_end + end], np.uint16)
        yield name, bits.reshape(tensor["shape"])


def in_llama_layout(name: str, weights: Bfloat16, config: Json) -> dict[str, Bfloat16]:
    if "q_proj" in name or "k_proj" in name:
        # llama.cpp rotates neighbouring rows of a head, where Transformers pairs its two halves.
        head_size = config["hidden_size"] // config["num_attention_heads"]
        halves = weights.reshape(-1, 2, head_size // 2, weights.shape[1])
        return {name: halves.swapaxes(1, 2).reshape(weights.shape)}
    if "shared_mlp.input_linear" in name:
        gate, up = np.split(weights, 2)
        return {
            name.replace("shared_mlp.input_linear", "mlp.gate_proj"): gate,
            name.replace("shared_mlp.input_linear", "mlp.up_proj"): up,
        }
    return {name.replace("shared_mlp.output_linear", "mlp.down_proj"): weights}


def add_weights(writer: gguf.GGUFWriter, path: Path, config: Json) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GRANITE, config["num_hidden_layers"])
    for stored_name, stored in read_safetensors(path):
        for name, weights in in_llama_layout(stored_name, stored, config).items():
            gguf_name = names.get_name(name, try_suffixes=[".weight"])
            if gguf_name is None:
                sys.exit(f"{name} has no place in a dense Granite model")
            if weights.ndim == 1:
                # Norms must be float32, of which bfloat16 is the upper half.
                writer.add_tensor(gguf_name, (weights.astype(np.uint32) << 16).view(np.float32))
            else:
                writer.add_tensor(gguf_name, weights, raw_dtype=gguf.GGMLQuantizationType.BF16)


def main(model: str, downloads: str, output: str) -> None:
    def fetch(name: str) -> Path:
        return Path(hf_hub_download(model, name, local_dir=downloads))

    config = json.loads(fetch("config.json").read_bytes())
    writer = gguf.GGUFWriter(output, "granite")
    add_settings(writer, config)
    add_tokenizer(writer, json.loads(fetch("tokenizer.json").read_bytes()))
    add_weights(writer, fetch("model.safetensors"), config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
