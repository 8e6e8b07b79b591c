"""Writes a tiny language model with random weights, so that a real server can run with nothing downloaded."""

import gguf
import numpy as np

WIDTH = 64
TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def write_random_model(path):
    """Each byte of a prompt is a token. The model writes letters at random, and never stops by itself."""
    letters = list("abcdefgh")
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), "\u2581", *letters]
    kinds = [gguf.TokenType.UNKNOWN, *[gguf.TokenType.CONTROL] * 2, *[gguf.TokenType.BYTE] * 256]
    file = gguf.GGUFWriter(path, "llama")
    file.add_context_length(65536)
    file.add_embedding_length(WIDTH)
    file.add_feed_forward_length(WIDTH)
    file.add_block_count(1)
    file.add_head_count(1)
    file.add_layer_norm_rms_eps(1e-5)
    file.add_tokenizer_model("llama")
    file.add_token_list(tokens)
    file.add_token_scores([0.0] * len(tokens))
    file.add_token_types(kinds + [gguf.TokenType.NORMAL] * (len(tokens) - len(kinds)))
    file.add_chat_template(TEMPLATE)

    draw = np.random.default_rng(0)
    output = np.zeros((len(tokens), WIDTH))
    output[-len(letters) :] = 1
    tensors = {"token_embd": 1 + draw.random((len(tokens), WIDTH)), "output": output}
    tensors |= {name: np.ones(WIDTH) for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm")}
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        tensors[f"blk.0.{name}"] = draw.normal(0, 0.01, (WIDTH, WIDTH))
    for name, values in tensors.items():
        file.add_tensor(f"{name}.weight", values.astype(np.float32))
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()
