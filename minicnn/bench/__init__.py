"""What `minicnn bench` measures on a board: the system's state, start-up, memory and latency."""
