# @package _global_
# Minutes, on the bundled data.
scale: demo
size: {width: 8, steps: 400, batch_size: 64, measure_every: 20, test_every: 50}
