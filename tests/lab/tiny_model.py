"""SmolLM2-135M-Instruct cut to its first layer: a real tokenizer and very fast reading, but gibberish out."""

import base64
import json
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (lets numpy hold the checkpoint's bfloat16)
import numpy
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

SOURCE = "HuggingFaceTB/SmolLM2-135M-Instruct"


def _json(name):
    return json.loads(Path(hf_hub_download(SOURCE, name)).read_bytes())


def write_gguf(path):
    config, tokenizer = _json("config.json"), _json("tokenizer.json")
    out = gguf.GGUFWriter(path, "llama")
    out.add_block_count(1)
    out.add_context_length(2**18)  # llama-server allows no larger window than this
    for add, key in [
        (out.add_embedding_length, "hidden_size"),
        (out.add_feed_forward_length, "intermediate_size"),
        (out.add_head_count, "num_attention_heads"),
        (out.add_head_count_kv, "num_key_value_heads"),
        (out.add_layer_norm_rms_eps, "rms_norm_eps"),
        (out.add_bos_token_id, "bos_token_id"),
        (out.add_eos_token_id, "eos_token_id"),
    ]:
        add(config[key])

    words = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    control = {added["content"] for added in tokenizer["added_tokens"]}
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_add_bos_token(False)
    out.add_token_list(words)
    out.add_token_types([gguf.TokenType.CONTROL if word in control else gguf.TokenType.NORMAL for word in words])
    out.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]])

    # The output is never used, so the attention weights need none of the reordering that a true conversion does.
    names, quantised = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 1), gguf.GGMLQuantizationType.Q8_0
    for key, values in load_file(hf_hub_download(SOURCE, "model.safetensors")).items():
        if name := names.get_name(key, try_suffixes=[".weight"]):
            values = values.astype(numpy.float32)
            matrix = values.ndim == 2
            out.add_tensor(
                name, gguf.quantize(values, quantised) if matrix else values, raw_dtype=quantised if matrix else None
            )
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


def tiktoken_vocabulary():
    """The model's vocabulary in tiktoken's file format."""
    visible = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    hidden = [byte for byte in range(256) if byte not in visible]
    byte_of = {chr(byte): byte for byte in visible} | {chr(256 + i): byte for i, byte in enumerate(hidden)}
    vocab = _json("tokenizer.json")["model"]["vocab"]
    words = [bytes(map(byte_of.get, word)) for word in sorted(vocab, key=vocab.get)]
    ranked = dict.fromkeys([*(bytes([byte]) for byte in range(256)), *words])
    return b"".join(b"%s %d\n" % (base64.b64encode(word), rank) for rank, word in enumerate(ranked))
