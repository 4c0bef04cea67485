"""The CPU backend: compiled loops, and the threads that run them."""
