# The reference fabric: 512 hosts x 8 rails x 400G. Each rail has 16 leaves with 32 ports down and 32
# up, and each of the 128 leaves has one link to each of 32 spines.
#
#   railcheck check reference.yaml
#   railcheck plan handover --fabric reference.yaml

name: reference
hosts: gpu[001-512]
rails: [mlx5_0, mlx5_1, mlx5_2, mlx5_3, mlx5_4, mlx5_5, mlx5_6, mlx5_7]
link_speed: 400G
topology: clos

# Uplinks are not covered until this names the sheet of the 8,192 cables. Take it from the design, or
# from `railcheck discover`. For the simulator, `build/bin/make-fabric pod` writes pod/cabling.csv.
# cabling: cabling.csv

load_balancing: ecmp  # With `adaptive`, a leaf's uplinks are tested only as a group; see `uplinks.each`.
qos: {dscp: 26, priority: 3, lossless: true}

# Agree on these two sections before the run: the report prints them.
expect:
  firmware: 28.*  # `handover` needs this key. Narrow it to the version that was ordered.
  pcie_width: x16
  pcie_generation: 5
  gpus: 8
  oversubscription: 1:1
limits:  # These are the defaults.
  bandwidth: 95%  # Of the 392.1 Gb/s of payload that a 400G link carries.
  duplex_bandwidth: 90%
  write_latency: 10us
  read_latency: 20us

# Servers of another model, whose NICs have other names:
# groups:
#   - hosts: gpu[449-512]
#     rails: [mlx5_0, mlx5_3, mlx5_4, mlx5_5, mlx5_6, mlx5_9, mlx5_10, mlx5_11]

# After handover, with Slurm: sweep the idle hosts each night, and drain those that fail.
# sweeps:
#   - {at: "02:30", time_zone: Europe/Berlin, budget: 30m}
# busy_command: [sinfo, --all, --noheader, "--states=allocated,mixed", "--format=%N"]
# drain_command: [railcheck-drain, drain, "{host}", "{reason}"]
# resume_command: [railcheck-drain, resume, "{host}"]
