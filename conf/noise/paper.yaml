name: paper
_target_: landscape.models.Noise
shift: 0.5
scale: 1.25
spread: 0.1
