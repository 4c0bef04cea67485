"""Count, select, vote and shard with opframe, on the GPU if there is one."""

import numpy as np

import opframe

place = "cuda:0"
try:
    opframe.to_tensor([0], place=place)
except opframe.BackendError as error:
    print(f"Running on the CPU. {error}\n")
    place = "cpu"

rng = np.random.default_rng(0)

# Token frequencies in a million-token corpus.
tokens = opframe.to_tensor(rng.zipf(1.3, 1_000_000) % 50_000, place=place)
counts = opframe.run("bincount", tokens, minlength=50_000)
print(f"On {counts.place}, tokens 1 to 5 occur", counts.tolist()[1:6], "times")
top = opframe.run("topk", counts, k=3)
print("The commonest are", top.indices.tolist(), "of", opframe.run("unique", tokens).out.size)

# Five classifiers vote on three samples.
votes = opframe.to_tensor([[7, 4, 7, 4, 9], [1, 1, 2, 1, 0], [3, 5, 5, 5, 3]], place=place)
winners, positions = opframe.run("mode", votes)
print("The votes go to", winners.tolist(), "last cast at", positions.tolist())

# The second of two shards of a 20-row embedding table.
ids = opframe.to_tensor([16, 1, 10], place=place)
print("Local rows:", opframe.run("shard_index", ids, 20, nshards=2, shard_id=1).tolist())
try:
    opframe.run("shard_index", ids, 12, nshards=2, shard_id=1)
except ValueError as error:
    print("A bad id is an ordinary error:", error)
