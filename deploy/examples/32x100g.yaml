# 32 hosts with one 100G port each. They hang on two leaves, and each leaf has two 400G links to each
# of two spines. To try it without them:
#
#   railcheck check 32x100g.yaml
#   railcheck simulate acceptance --fabric 32x100g.yaml

name: 32x100g
hosts: gpu[01-32]
rails: [mlx5_0]
link_speed: 100G
uplink_speed: 400G

# It names the cables in findings, and lets a run load each uplink by itself. If all hosts are on one
# switch, `topology: single_switch` can replace this line and `uplink_speed`.
cabling: 32x100g.csv

# What the switches are set up for. These are the defaults.
qos: {dscp: 26, priority: 3, lossless: true}

# What is left out here is compared between the hosts.
expect:
  pcie_width: x16
  oversubscription: 1:1  # 16 x 100G down, and 4 x 400G up.

# A host that is away stays visible in the report.
# exclude: [{hosts: gpu17, reason: awaiting a motherboard}]

# After handover: test the idle hosts each night, and watch all links in between.
# sweeps: [{at: "02:30", time_zone: Europe/Berlin, budget: 15m}]
