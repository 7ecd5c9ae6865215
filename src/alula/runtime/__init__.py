"""Model folders, and running them on a CPU or GPU."""
