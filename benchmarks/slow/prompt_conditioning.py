"""Cause: The text encoder is a causal language model called whole, so it computes logits over the vocabulary
that nothing reads.
Fix: Call the model beneath the head.
Reported: https://github.com/X-GenGroup/Flow-Factory/pull/214
"""

import torch
from torch import nn
from transformers import LlamaConfig, LlamaForCausalLM


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def inputs(device):
    n, length, d, vocab = size(device, (32, 256, 1024, 262144), (2, 4, 64, 50))
    config = LlamaConfig(
        vocab_size=vocab,
        hidden_size=d,
        intermediate_size=2 * d,
        num_hidden_layers=2,
        num_attention_heads=d // 64,
        tie_word_embeddings=True,
    )
    with device:
        encoder, connector = LlamaForCausalLM(config).bfloat16().eval(), nn.Linear(3 * d, d).bfloat16()
        return encoder, connector, torch.randint(vocab, (n, length))


@torch.no_grad()
def run(encoder, connector, prompts):
    outputs = encoder(input_ids=prompts, output_hidden_states=True, use_cache=False)
    return connector(torch.cat(outputs.hidden_states, 2))


def fixed_run(encoder, connector, prompts):
    return run(encoder.model, connector, prompts)
