"""Counter logs from pqos, perf and pcm-pcie."""
