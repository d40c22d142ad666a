name: ResNet-${.depth}
_target_: networks.resnet
depth: 20
width: ${size.width}
stride: 2
branch_scale: null  # where the learnt scalar on each branch starts; null for none
