# @package _global_
# A site keeps its own values in a file that builds on this one; see docs/cluster.md.
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  launcher:
    partition: null
    account: null
    timeout_min: 120
    mem_gb: null
    cpus_per_task: 1
    gpus_per_node: null  # null asks for one with device=cuda or scale=paper; 0 never does
    array_parallelism: 64
    signal_delay_s: 120  # the time left for a checkpoint before the limit
    max_num_timeout: 100  # submitit's default of 0 never requeues
    additional_parameters:
      requeue: true  # a cluster may have it off by default
    submitit_folder: ""  # set for each sweep
