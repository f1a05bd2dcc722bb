"""Training and evaluation of the network behind `minicnn.diagnose`."""
