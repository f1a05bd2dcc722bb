"""Workstation side: networks in PyTorch, training and evaluation. Installed as `minicnn_tools`."""
