"""Tiny random models that fit a tokenizer."""

import torch
import transformers


def tiny_llama(tok, **changes):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    ids = {f"{role}_token_id": getattr(tok, f"{role}_token_id") for role in ("bos", "eos", "pad")}
    return transformers.LlamaForCausalLM(
        transformers.LlamaConfig(**{"vocab_size": len(tok), **sizes, **ids, **changes})
    ).eval()


def tiny_bert(tok, head):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    return head(transformers.BertConfig(vocab_size=len(tok), pad_token_id=tok.pad_token_id, **sizes)).eval()
