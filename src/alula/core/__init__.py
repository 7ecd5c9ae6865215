"""The nouns that every other package shares. No PyTorch."""
