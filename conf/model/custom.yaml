# Chosen for you when you type model._target_=module.factory
name: custom
_target_: ???
