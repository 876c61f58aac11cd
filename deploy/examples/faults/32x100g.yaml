# Two faults for ../32x100g.yaml:
#
#   railcheck simulate quick --fabric 32x100g.yaml --faults faults/32x100g.yaml
- {part: "port:gpu07/0", fault: slow, factor: 0.5}
- {part: "uplink:leaf2/swp30", fault: loss, rate: 0.001}
