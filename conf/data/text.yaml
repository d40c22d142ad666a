# Lines of text with hidden bytes to fill in: a UTF-8 file, or else Python's reference manual.
name: text
_target_: landscape.data.text
path: null
length: 64  # in bytes; longer lines are wrapped, and shorter ones padded
hide: 0.15  # the probability that a byte is hidden
