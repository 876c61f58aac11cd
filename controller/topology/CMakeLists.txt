railcheck_library(railcheck_topology
  SOURCES dot_file.cc slurm_file.cc topology.cc
  DEPS railcheck_fabric)
