name: transformer
_target_: landscape.models.Transformer
depth: 4
width: 32
heads: 4
placement: pre  # or post: the normaliser's place, before each sublayer or after its sum
padding: excluded  # or included: whether padding enters a normaliser's batch statistics
