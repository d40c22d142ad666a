"""Where the model lies: in one process, in replicas, or in shards."""
