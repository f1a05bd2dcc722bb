"""From recordings to a verified model file: sources -> dataset -> splits -> batches -> fit -> report."""
