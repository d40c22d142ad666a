# @package sizes
# choose_rates.py replaces this file.
rates: >-
  ${refuse:'the learning rates are not chosen yet. Run experiment=tuning, and then the
  choose_rates.py of this study with the same overrides; its README.md has the commands'}
