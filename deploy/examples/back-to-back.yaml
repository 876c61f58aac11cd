# Two hosts, with each port cabled straight to the same port of the other. To try it without them:
#
#   railcheck check back-to-back.yaml
#   railcheck simulate acceptance --fabric back-to-back.yaml
#
# A port has only one partner here, so a finding names both ends of its cable.

name: back-to-back
hosts: node[1-2]
rails: [mlx5_0, mlx5_1]  # As `railcheck-agent inspect` lists them. Netdevs and PCI addresses work too.
link_speed: 100G
topology: direct

# No switch joins the rails, so each reaches only itself.
planes: [[0], [1]]

# Without a switch, PFC and ECN are seldom set up. Remove these two lines if they are.
qos: {lossless: false}
skip_checks: [qos]

# RDMA's MTU of 4096 needs a netdev MTU of about 4200 or more. At the usual 1500:
# probe: {mtu: 1024}

# Two hosts have no majority to be compared with, so say what they should have.
expect:
  pcie_width: x16
  # firmware: 22.43.*
