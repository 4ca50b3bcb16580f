# What 'make lint' takes from conda-forge.
channels: [conda-forge, nodefaults]
dependencies:
  - eslint=10.1
