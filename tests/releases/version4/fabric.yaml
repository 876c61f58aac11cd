hosts: gpu[001-004]
rails: [mlx5_0, mlx5_1]
link_speed: 400G
cabling: cabling.csv
name: pod
probe: {duration: 20ms}
watch: false
