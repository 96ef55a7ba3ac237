"""A lab without a GPU: a scripted model whose prompts are read by a real llama-server, or by a stand-in."""
