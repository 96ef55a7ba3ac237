"""How many bytes make a token, for estimates where nothing is counted.

The ratio depends on the text, so each use takes the one that errs on its safe side.
"""

SCHEMA_BYTES_PER_TOKEN = 2
"""The densest likely text, such as JSON schemas. Use it to show that a text surely fits."""
CODE_BYTES_PER_TOKEN = 3
"""Source code and its output. Use it to turn a budget in tokens into bytes that stay within it."""
TYPICAL_BYTES_PER_TOKEN = 3.5
"""The mix of code and prose in a history. Use it for a best guess."""
PROSE_BYTES_PER_TOKEN = 4
"""Plain English, such as a system prompt or a tool's description."""
MOST_BYTES_PER_TOKEN = 8
"""The sparsest likely text. It narrows searches: a sparser one only gets a shorter tail or smaller batches."""
