# Written by `landscape tune`, for `landscape run --tuned`. A run gets the values of the arm whose
# config it has, apart from the keys in may_differ. You may edit both.
may_differ: [train.steps]
arms:
- arm: arm=ordinary/vgg_plain
  values: {optimizer.lr: 0.02}
  doubts: []
  config: {model.width: 8, model.name: VGG-11, model._target_: networks.vgg, model.depth: 11,
    model.convolutions: plain, norm.name: none}
  score: validation accuracy
  trials:
  - at: {optimizer.lr: 0.005}
    by_seed: {100: 0.6946000009775162}
  - at: {optimizer.lr: 0.01}
    by_seed: {100: 0.7191999971866607}
  - at: {optimizer.lr: 0.02}
    by_seed: {100: 0.7385999977588653}
  - at: {optimizer.lr: 0.05}
    by_seed: {100: 0.725}
- arm: arm=ordinary/vgg_bn
  values: {optimizer.lr: 0.05}
  doubts: [a near tie with optimizer.lr=0.2]
  config: {model.width: 8, model.name: VGG-11, model._target_: networks.vgg, model.depth: 11,
    model.convolutions: plain, norm.name: batch, norm._target_: landscape.models.batch_norm,
    norm.momentum: 0.1, norm.eps: 1.0e-05}
  score: validation accuracy
  trials:
  - at: {optimizer.lr: 0.02}
    by_seed: {100: 0.7783999919891358}
  - at: {optimizer.lr: 0.05}
    by_seed: {100: 0.7877999931573868}
  - at: {optimizer.lr: 0.1}
    by_seed: {100: 0.7798000007867814}
  - at: {optimizer.lr: 0.2}
    by_seed: {100: 0.7841999948024749}
- arm: arm=ordinary/vgg_centring
  values: {optimizer.lr: 0.1}
  doubts: [a near tie with optimizer.lr=0.05]
  config: {model.width: 8, model.name: VGG-11, model._target_: networks.vgg, model.depth: 11,
    model.convolutions: plain, norm.name: centring, norm._target_: normalisers.PartialBatchNorm,
    norm.scale: false}
  score: validation accuracy
  trials:
  - at: {optimizer.lr: 0.01}
    by_seed: {100: 0.7570000052452087}
  - at: {optimizer.lr: 0.02}
    by_seed: {100: 0.7738000065088272}
  - at: {optimizer.lr: 0.05}
    by_seed: {100: 0.7877999991178513}
  - at: {optimizer.lr: 0.1}
    by_seed: {100: 0.7884000033140183}
  - at: {optimizer.lr: 0.2}
    by_seed: {100: 0.736599999666214}
- arm: arm=ordinary/vgg_bare_centring
  values: {optimizer.lr: 0.02}
  doubts: []
  config: {model.width: 8, model.name: VGG-11, model._target_: networks.vgg, model.depth: 11,
    model.convolutions: plain, norm.name: bare_centring, norm._target_: normalisers.PartialBatchNorm,
    norm.scale: false, norm.gain: false}
  score: validation accuracy
  trials:
  - at: {optimizer.lr: 0.01}
    by_seed: {100: 0.7617999970912933}
  - at: {optimizer.lr: 0.02}
    by_seed: {100: 0.7806000053882599}
  - at: {optimizer.lr: 0.05}
    by_seed: {100: 0.7711999982595443}
  - at: {optimizer.lr: 0.1}
    by_seed: {100: 0.730400002002716}
- arm: arm=ordinary/vgg_scaling
  values: {optimizer.lr: 0.05}
  doubts: [a near tie with optimizer.lr=0.1]
  config: {model.width: 8, model.name: VGG-11, model._target_: networks.vgg, model.depth: 11,
    model.convolutions: plain, norm.name: scaling, norm._target_: normalisers.PartialBatchNorm,
    norm.centre: false}
  score: validation accuracy
  trials:
  - at: {optimizer.lr: 0.01}
    by_seed: {100: 0.7355999946594238}
  - at: {optimizer.lr: 0.02}
    by_seed: {100: 0.7581999957561493}
  - at: {optimizer.lr: 0.05}
    by_seed: {100: 0.7709999948740005}
  - at: {optimizer.lr: 0.1}
    by_seed: {100: 0.7705999910831451}
- arm: arm=ordinary/vgg_standardised_weights
  values: {optimizer.lr: 0.1}
  doubts: [a near tie with optimizer.lr=0.02 and optimizer.lr=0.05]
  config: {model.width: 8, model.name: VGG-11, model._target_: networks.vgg, model.depth: 11,
    model.convolutions: standardised_weights, norm.name: none}
  score: validation accuracy
  trials:
  - at: {optimizer.lr: 0.01}
    by_seed: {100: 0.7616000056266785}
  - at: {optimizer.lr: 0.02}
    by_seed: {100: 0.7719999969005584}
  - at: {optimizer.lr: 0.05}
    by_seed: {100: 0.7727999925613404}
  - at: {optimizer.lr: 0.1}
    by_seed: {100: 0.7747999995946884}
  - at: {optimizer.lr: 0.2}
    by_seed: {100: 0.1}
- arm: arm=ordinary/resnet_plain
  values: {optimizer.lr: 0.05}
  doubts: []
  config: {model.width: 8, model.name: ResNet-20, model._target_: networks.resnet,
    model.depth: 20, norm.name: none, model.stride: 2, model.small_branches: true}
  score: validation accuracy
  trials:
  - at: {optimizer.lr: 0.005}
    by_seed: {100: 0.6441999986767769}
  - at: {optimizer.lr: 0.01}
    by_seed: {100: 0.6873999983072281}
  - at: {optimizer.lr: 0.02}
    by_seed: {100: 0.7191999971866607}
  - at: {optimizer.lr: 0.05}
    by_seed: {100: 0.7276000052690506}
  - at: {optimizer.lr: 0.1}
    by_seed: {100: 0.705400002002716}
- arm: arm=ordinary/resnet_centring
  values: {optimizer.lr: 0.1}
  doubts: []
  config: {model.width: 8, model.name: ResNet-20, model._target_: networks.resnet,
    model.depth: 20, norm.name: centring, norm._target_: normalisers.PartialBatchNorm,
    norm.scale: false, model.stride: 2, model.small_branches: true}
  score: validation accuracy
  trials:
  - at: {optimizer.lr: 0.01}
    by_seed: {100: 0.7026000022888184}
  - at: {optimizer.lr: 0.02}
    by_seed: {100: 0.740800005197525}
  - at: {optimizer.lr: 0.05}
    by_seed: {100: 0.7721999973058701}
  - at: {optimizer.lr: 0.1}
    by_seed: {100: 0.7831999957561493}
  - at: {optimizer.lr: 0.2}
    by_seed: {100: 0.7527999967336655}
- arm: arm=ordinary/resnet_bn
  values: {optimizer.lr: 0.2}
  doubts: [a near tie with optimizer.lr=0.1]
  config: {model.width: 8, model.name: ResNet-20, model._target_: networks.resnet,
    model.depth: 20, norm.name: batch, norm._target_: landscape.models.batch_norm,
    norm.momentum: 0.1, norm.eps: 1.0e-05, model.stride: 2, model.small_branches: true}
  score: validation accuracy
  trials:
  - at: {optimizer.lr: 0.02}
    by_seed: {100: 0.7568000048398972}
  - at: {optimizer.lr: 0.05}
    by_seed: {100: 0.7782000035047532}
  - at: {optimizer.lr: 0.1}
    by_seed: {100: 0.7821999967098237}
  - at: {optimizer.lr: 0.2}
    by_seed: {100: 0.7896000057458877}
  - at: {optimizer.lr: 0.5}
    by_seed: {100: 0.7277999967336655}
- arm: arm=ordinary/wide_bn
  values: {optimizer.lr: 0.05}
  doubts: [a near tie with optimizer.lr=0.1 and optimizer.lr=0.2]
  config: {model.width: 16, model.name: Wide VGG-11, model._target_: networks.vgg,
    model.depth: 11, model.convolutions: plain, norm.name: batch, norm._target_: landscape.models.batch_norm,
    norm.momentum: 0.1, norm.eps: 1.0e-05}
  score: validation accuracy
  trials:
  - at: {optimizer.lr: 0.02}
    by_seed: {100: 0.8179999947547912}
  - at: {optimizer.lr: 0.05}
    by_seed: {100: 0.8386000007390976}
  - at: {optimizer.lr: 0.1}
    by_seed: {100: 0.8355999976396561}
  - at: {optimizer.lr: 0.2}
    by_seed: {100: 0.831800001859665}
- arm: arm=ordinary/wide_centring
  values: {optimizer.lr: 0.05}
  doubts: [a near tie with optimizer.lr=0.02]
  config: {model.width: 16, model.name: Wide VGG-11, model._target_: networks.vgg,
    model.depth: 11, model.convolutions: plain, norm.name: centring, norm._target_: normalisers.PartialBatchNorm,
    norm.scale: false}
  score: validation accuracy
  trials:
  - at: {optimizer.lr: 0.01}
    by_seed: {100: 0.810400003194809}
  - at: {optimizer.lr: 0.02}
    by_seed: {100: 0.8300000041723251}
  - at: {optimizer.lr: 0.05}
    by_seed: {100: 0.8322000056505203}
  - at: {optimizer.lr: 0.1}
    by_seed: {100: 0.8206000000238418}
- arm: arm=ordinary/wide_plain
  values: {optimizer.lr: 0.05}
  doubts: [a near tie with optimizer.lr=0.02]
  config: {model.width: 16, model.name: Wide VGG-11, model._target_: networks.vgg,
    model.depth: 11, model.convolutions: plain, norm.name: none}
  score: validation accuracy
  trials:
  - at: {optimizer.lr: 0.005}
    by_seed: {100: 0.7625999987125397}
  - at: {optimizer.lr: 0.01}
    by_seed: {100: 0.7872000068426133}
  - at: {optimizer.lr: 0.02}
    by_seed: {100: 0.7988000005483628}
  - at: {optimizer.lr: 0.05}
    by_seed: {100: 0.7995999991893769}
  - at: {optimizer.lr: 0.1}
    by_seed: {100: 0.765599998831749}
shared_config: {dtype: float32, data.name: cifar10, data._target_: landscape.data.cifar10,
  data.contents: 'CIFAR-10 (JPEG re-encoding), 8dd80f78dcb6f179', train.steps: 15000,
  train.batch_size: 64, train.augment: true, train.compile: false, train.deterministic: true,
  noise.name: none, optimizer.name: sgd, optimizer._target_: torch.optim.SGD, optimizer.momentum: 0.9,
  optimizer.weight_decay: 0.0005, schedule.name: cosine, schedule._target_: landscape.training.schedules.cosine,
  schedule.warmup: 100}
