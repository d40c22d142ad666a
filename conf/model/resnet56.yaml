name: resnet56
_target_: landscape.models.resnet
depth: 56
width: ${size.width}
stride: 1  # of the first layer; 2 quarters the cost
skips: true
zero_gamma: false  # start each block's last normaliser at γ = 0
