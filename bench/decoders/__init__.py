"""Language and speech models with a KV cache: exporting them, and racing engines on them."""
