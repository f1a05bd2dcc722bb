"""The NEON build without a board: its inner loops on llvm-mca's core models, and a latency estimate."""
