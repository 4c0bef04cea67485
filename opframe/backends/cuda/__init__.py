"""The CUDA backend: compiling `.cu` files, launching them, and hearing back from them."""
