"""Converts Hugging Face's SmolLM models for llama-server."""

import base64
import functools
import json
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (lets numpy hold the checkpoint's bfloat16)
import numpy
import tiktoken
from huggingface_hub import hf_hub_download, snapshot_download
from safetensors.numpy import load_file

TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"
"""Cut to one layer with one head, it has a real tokenizer and reads very fast, but writes gibberish."""
CAPABLE = "HuggingFaceTB/SmolLM3-3B"


def _json(source, name):
    return json.loads(Path(hf_hub_download(source, name)).read_bytes())


def write_gguf(path, source, *, cut=False):
    config = _json(source, "config.json")
    config["head_size"] = config["hidden_size"] // config["num_attention_heads"]
    if cut:
        config |= {"num_hidden_layers": 1, "num_attention_heads": 1, "num_key_value_heads": 1, "intermediate_size": 64}
    out = gguf.GGUFWriter(path, config["model_type"])
    out.add_context_length(2**18)  # llama-server allows no larger window than this
    for add, key in [
        (out.add_block_count, "num_hidden_layers"),
        (out.add_key_length, "head_size"),
        (out.add_value_length, "head_size"),
        (out.add_rope_dimension_count, "head_size"),
        (out.add_embedding_length, "hidden_size"),
        (out.add_feed_forward_length, "intermediate_size"),
        (out.add_head_count, "num_attention_heads"),
        (out.add_head_count_kv, "num_key_value_heads"),
        (out.add_layer_norm_rms_eps, "rms_norm_eps"),
        (out.add_rope_freq_base, "rope_theta"),
        (out.add_bos_token_id, "bos_token_id"),
        (out.add_eos_token_id, "eos_token_id"),
    ]:
        add(config[key])
    _add_vocabulary(out, source)
    _add_weights(out, source, config, cut)
    _finish(out)


def write_hybrid_gguf(path):
    """An LFM2 of random weights, with the tiny model's tokenizer: a layer of convolution, and one of attention."""
    config, width = _json(TINY, "config.json"), 64
    out = gguf.GGUFWriter(path, "lfm2")
    for key, value in [
        ("context_length", 2**18),
        ("block_count", 2),
        ("embedding_length", width),
        ("feed_forward_length", width),
        ("attention.head_count", 1),
        ("shortconv.l_cache", 3),
    ]:
        out.add_uint32(f"lfm2.{key}", value)
    out.add_head_count_kv([0, 1])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    _add_vocabulary(out, TINY)
    norms = ["token_embd_norm", "blk.1.attn_q_norm", "blk.1.attn_k_norm"]
    rows = {"token_embd": config["vocab_size"], "blk.0.shortconv.in_proj": 3 * width, "blk.0.shortconv.out_proj": width}
    rows |= {f"blk.1.attn_{part}": width for part in ("q", "k", "v", "output")}
    for layer in (0, 1):
        norms += [f"blk.{layer}.attn_norm", f"blk.{layer}.ffn_norm"]
        rows |= {f"blk.{layer}.ffn_{part}": width for part in ("gate", "up", "down")}
    chance = numpy.random.default_rng(1)
    for name in norms:
        out.add_tensor(f"{name}.weight", numpy.ones(width, numpy.float32))
    for name, shape in [("blk.0.shortconv.conv", (width, 3)), *((name, (n, width)) for name, n in rows.items())]:
        weights = chance.standard_normal(shape, numpy.float32) / 10
        if name == "token_embd":  # it always writes one of these two, since random bytes would get it a 500
            weights[1000], weights[1001] = weights[1000] * 1e5, weights[1000] * -1e5
        out.add_tensor(f"{name}.weight", weights)
    _finish(out)


def _finish(out):
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


def _add_vocabulary(out, source):
    tokenizer = _json(source, "tokenizer.json")
    types = dict.fromkeys(sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get), "NORMAL")
    for added in sorted(tokenizer["added_tokens"], key=lambda added: added["id"]):
        types[added["content"]] = "CONTROL" if added["special"] else "USER_DEFINED"
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm" if source == TINY else "llama-bpe")
    out.add_add_bos_token(False)
    out.add_token_list(list(types))
    out.add_token_types([gguf.TokenType[name] for name in types.values()])
    out.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]])


def _add_weights(out, source, config, cut):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for shard in sorted(Path(snapshot_download(source, allow_patterns="model*.safetensors")).glob("*.safetensors")):
        for key, values in load_file(shard).items():
            if not (name := names.get_name(key, try_suffixes=[".weight"])):
                continue
            values = (_cut_to_one_head(name, values) if cut else values).astype(numpy.float32)
            if ".attn_q." in name or ".attn_k." in name:
                # Each head's rows are two halves here, and llama.cpp wants them in alternation.
                half = config["head_size"] // 2
                values = values.reshape(-1, 2, half, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
            if values.ndim == 1:
                out.add_tensor(name, values)
            else:
                precision = gguf.GGMLQuantizationType["Q4_0" if source == CAPABLE and "blk." in name else "Q8_0"]
                out.add_tensor(name, gguf.quantize(values, precision), raw_dtype=precision)


def _cut_to_one_head(name, values):
    """The feed-forward part is cut to the same 64 values."""
    if name.endswith(("attn_output.weight", "ffn_down.weight")):
        return values[:, :64]
    return values[:64] if name.startswith("blk.") and values.ndim == 2 else values


def _ranks(tokenizer):
    """The bytes of each token, with its rank."""
    visible = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    hidden = [byte for byte in range(256) if byte not in visible]
    byte_of = {chr(byte): byte for byte in visible} | {chr(256 + i): byte for i, byte in enumerate(hidden)}
    vocab = tokenizer["model"]["vocab"]
    words = [bytes(map(byte_of.get, word)) for word in sorted(vocab, key=vocab.get)]
    ranked = dict.fromkeys([*(bytes([byte]) for byte in range(256)), *words])
    return {word: rank for rank, word in enumerate(ranked)}


def tiktoken_vocabulary():
    """The tiny model's vocabulary in tiktoken's file format."""
    ranks = _ranks(_json(TINY, "tokenizer.json"))
    return b"".join(b"%s %d\n" % (base64.b64encode(word), rank) for word, rank in ranks.items())


@functools.cache
def capable_tokenizer():
    tokenizer = _json(CAPABLE, "tokenizer.json")
    pattern = tokenizer["pre_tokenizer"]["pretokenizers"][0]["pattern"]["Regex"]
    special = {added["content"]: added["id"] for added in tokenizer["added_tokens"]}
    return tiktoken.Encoding(CAPABLE, pat_str=pattern, mergeable_ranks=_ranks(tokenizer), special_tokens=special)
